// The calling thread's return addresses, cheaply enough for every launch.
//
// Unwinding takes microseconds. But if the stack pointer is where it was, and every return address
// still lies where it lay, then the stack is the same, and that takes one load a frame to see.
#pragma once

#include <cstdint>
#include <span>

#include "support/function_ref.h"

namespace cudamem::core {

// Calls `intern` with an address inside each call instruction, innermost first and without our own
// library's, and returns its result. For a stack that the thread has had before in the same
// `epoch`, it only returns that result again.
uint32_t internReturnAddresses(uint64_t epoch,
                               FunctionRef<uint32_t(std::span<const uintptr_t>)> intern);

}  // namespace cudamem::core
