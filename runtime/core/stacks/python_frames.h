// The calling thread's Python stack, if the process has a CPython of a version that we know.
//
// Frameworks call CUDA without the interpreter's lock, and CPython's functions for this need it.
// But a thread's frames cannot change while it is inside a call, so we read them where they lie.
#pragma once

#include <cstdint>
#include <span>

#include "report/finding.h"

namespace cudamem::core {

// Valid until the calling thread returns to Python.
struct PythonCall {
  const void* code;
  int offsetBytes;  // Of the instruction.
};

// Fills the front of `room`, innermost first, and returns that part.
std::span<PythonCall> currentPythonCalls(std::span<PythonCall> room);

// Differs for code that has come to lie where other code was.
uint64_t fingerprintOf(const PythonCall& call);

// Installed packages and generated code count as the system's.
Frame frameOf(const PythonCall& call);

}  // namespace cudamem::core
