#include "core/process.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace cudamem::core {

Process::Process(Options settings, Backend& chosenBackend)
    : options(std::move(settings)),
      backend(chosenBackend),
      reporter(options),
      memory(chosenBackend) {
  memory.setObserved(backend.hasNoOtherMemory());
}

Submission Process::report(const Finding& finding) {
  const Submission submission = reporter.submit(finding);
  if (submission.isNew() && options.halt) {
    reporter.printSummary(launches.count());
    std::fflush(nullptr);
    _exit(options.exitcode != 0 ? options.exitcode : EXIT_FAILURE);
  }
  return submission;
}

void Process::captureEnded() {
  int open = openCaptures;
  while (open > 0 && !openCaptures.compare_exchange_weak(open, open - 1)) {
  }
}

StreamInfo Process::describeStream(ContextId context, StreamHandle stream) const {
  if (stream == kLegacyStream) return {.id = legacyStreamId(context)};
  return backend.describeStream(stream);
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
