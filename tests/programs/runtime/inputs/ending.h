// Leaves a finding in the ring that no CUDA call has had the chance to report.
#pragma once

#include "program.h"

__global__ void overrunThenSignal(int* out, int index, volatile int* done) {
  out[index] = 1;  // MAY-REPORT
  __threadfence_system();
  *done = 1;
}

inline int* makeBuffer() {
  int* out = nullptr;
  check(cudaMalloc(&out, 10 * sizeof(int)));
  return out;
}

inline int* makeFlag() {
  int* done = nullptr;
  check(cudaMallocHost(&done, sizeof(int)));
  *done = 0;
  return done;
}

inline void spinUntil(const volatile int* done) {
  while (*done == 0) {
  }
}
