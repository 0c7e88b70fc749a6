#include "core/findings/findings.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "core/findings/totals.h"
#include "core/stacks/symboliser.h"
#include "report/report_text.h"
#include "support/debugger.h"

namespace cudamem::core {

Submission Findings::report(const Finding& finding) {
  const Submission submission = parts_.reporter.submit(finding);
  if (!submission.isNew()) return submission;
  cudamem_on_finding();
  if (parts_.options.halt) {
    publishTotals();
    std::fflush(nullptr);
    _exit(parts_.options.exitcode != 0 ? parts_.options.exitcode : EXIT_FAILURE);
  }
  return submission;
}

void Findings::publishTotals() const {
  core::publishTotals(parts_.options, {parts_.seesEveryLaunch, hasTensors_}, parts_.launches,
                      parts_.reporter);
}

void Findings::reportCall(const Finding& finding) {
  callNotes().isExplained = true;
  report(finding);
}

Stack Findings::stackOf(const HostCall& call) {
  return parts_.stacks.stack(parts_.stacks.capture(call));
}

std::string Findings::placeOf(StackId stack) const {
  const Stack frames = parts_.stacks.stack(stack);
  const Frame* frame = userFrame(frames);
  return frame != nullptr ? fileAndLine(*frame) : "unchecked code";
}

AllocationInfo Findings::describe(const Block& block) const {
  AllocationInfo info{.base = block.base,
                      .sizeBytes = block.sizeBytes,
                      .name = block.name ? *block.name : "",
                      .allocated = parts_.stacks.stack(block.allocated),
                      .freed = parts_.stacks.stack(block.freed)};
  info.api = nameOfCall(info.allocated, block.api);
  if (block.variable == 0) return info;
  if (const std::optional<Variable> variable = parts_.sites.variable(block.variable)) {
    info.name = variable->name;
    info.allocated = variable->declared;
  }
  return info;
}

LaunchInfo Findings::describe(const Launch& launch) const {
  return {.stack = parts_.stacks.stack(launch.stack),
          .grid = launch.shape.grid,
          .block = launch.shape.block,
          .index = launch.number,
          .sharedBytes = launch.shape.dynamicSharedBytes};
}

}  // namespace cudamem::core
