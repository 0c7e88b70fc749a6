// How `cudamem run` gets between a program and the driver.
//
// It puts a libcuda.so.1 of ours first on the library path. That has a jump for each of the
// driver's functions, and asks the runtime where each should lead.
#pragma once

namespace cudamem::abi {

// The path of the real driver.
inline constexpr char kDriverVariable[] = "CUDAMEM_DRIVER";

}  // namespace cudamem::abi

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

// Once for each symbol. Null if its calls can go straight to `real`.
const void* __cudamem_driver_attach(const char* symbol, void* real);
// For each call of the others. Returns the function to jump to, with the call's own arguments.
void* __cudamem_driver_enter(const void* attachment);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
