// Starts the process's one Sanitizer, and sees it through fork and exit.
#pragma once

#include "abi/entry_points.h"
#include "core/sanitizer.h"

namespace cudamem::intercept {

// The first of these reads the options. Neither initialises CUDA.
void addModule(const abi::HostModule& module);
void removeModule(const abi::HostModule& module);

// Picks the backend on first use, which initialises CUDA. Null in a forked child that has inherited
// a GPU, where every CUDA call is left to fail as it would without us. Never destroyed.
core::Sanitizer* sanitizer();
// The same, but null until then.
core::Sanitizer* sanitizerIfStarted();
// Starts it only if other code has initialised CUDA already.
core::Sanitizer* sanitizerIfCudaIsUp();

// See core::BackendHost.
[[noreturn]] void refuse(const std::string& what, const core::Stack& stack);

}  // namespace cudamem::intercept
