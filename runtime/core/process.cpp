#include "core/process.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "core/debugger.h"
#include "core/totals.h"

namespace cudamem::core {

CallNotes& callNotes() {
  constinit static thread_local CallNotes notes;
  return notes;
}

const char* deviceNameOf(const void* symbol, const abi::HostModule* module) {
  if (module == nullptr) return nullptr;
  for (const abi::HostSymbol& each : std::span(module->symbols, module->symbolCount)) {
    if (each.host == symbol) return each.deviceName;
  }
  return nullptr;
}

Process::Process(Options settings, Backend& chosenBackend)
    : options(std::move(settings)),
      backend(chosenBackend),
      reporter(options),
      memory(chosenBackend) {
  if (backend.hasNoOtherMemory()) memory.setObservation(Observation::FromTheStart);
}

Submission Process::report(const Finding& finding) {
  const Submission submission = reporter.submit(finding);
  if (!submission.isNew()) return submission;
  cudamem_on_finding();
  if (options.halt) {
    publishTotals(*this);
    std::fflush(nullptr);
    _exit(options.exitcode != 0 ? options.exitcode : EXIT_FAILURE);
  }
  return submission;
}

void Process::reportCall(const Finding& finding) {
  callNotes().isExplained = true;
  report(finding);
}

Stack Process::stackOf(const HostCall& call) { return stacks.stack(stacks.capture(call.site)); }

std::string Process::placeOf(StackId stack) const {
  const Stack frames = stacks.stack(stack);
  const Frame* frame = userFrame(frames);
  return frame != nullptr ? frame->file + ":" + std::to_string(frame->line) : "unchecked code";
}

AllocationInfo Process::describe(const Block& block) const {
  AllocationInfo info{.base = block.base,
                      .sizeBytes = block.sizeBytes,
                      .api = block.api,
                      .name = block.name ? *block.name : "",
                      .allocated = stacks.stack(block.allocated),
                      .freed = stacks.stack(block.freed)};
  if (block.variable == 0) return info;
  if (const std::optional<Variable> variable = sites.variable(block.variable)) {
    info.name = variable->name;
    info.allocated = variable->declared;
  }
  return info;
}

LaunchInfo Process::describe(const Launch& launch) const {
  return {.stack = stacks.stack(launch.stack),
          .grid = launch.shape.grid,
          .block = launch.shape.block,
          .index = launch.number,
          .sharedBytes = launch.shape.dynamicSharedBytes};
}

}  // namespace cudamem::core
