// Starts the process's one Sanitizer, and sees it through fork and exit.
#pragma once

#include "abi/entry_points.h"
#include "intercept/startup/instance.h"

namespace cudamem::intercept {

// Says that this process is to be checked, and reads the options. The first time, it calls
// `observe` if they allow an observer. It must come before the program's first CUDA call, so that
// we hear of all that other code does. None of these initialises CUDA.
void wantChecks(void (*observe)());
// The same, for when every call of the driver will reach us.
void wantRewriting();
bool isRewriting();
// For `observe` to call.
void setObservation(core::Observation observation, core::AddressSpace::Observer observer);

void addModule(const abi::HostModule& module, void (*observe)());
void removeModule(const abi::HostModule& module);

// Picks the backend on first use, which initialises CUDA. Null in a forked child that has inherited
// a GPU, where every CUDA call is left to fail as it would without us. Never destroyed.
core::Sanitizer* sanitizer();
// Starts it only if other code has initialised CUDA already.
core::Sanitizer* sanitizerIfCudaIsUp();

// See core::BackendHost.
[[noreturn]] void refuse(const std::string& what, const core::Stack& stack);

}  // namespace cudamem::intercept
