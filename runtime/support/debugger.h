#pragma once

// Called for each new finding, for a debugger to break on. It does nothing.
extern "C" __attribute__((visibility("default"))) void cudamem_on_finding();

namespace cudamem::core {

// A breakpoint in device code kills the context unless cuda-gdb is there to take it.
bool isUnderCudaGdb();

}  // namespace cudamem::core
