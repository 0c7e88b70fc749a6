// What the test programs share. README.md describes their markers.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>

// Wrong results and failed calls so far. A correct run must end with none.
inline int failures = 0;

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::printf("CUDA error: %s\n", cudaGetErrorString(status));
  ++failures;
}

// Whether this is the run in which the program leaves out its bug.
inline bool isFixed(int argc, char** argv) {
  return argc > 1 && std::strcmp(argv[1], "fixed") == 0;
}
