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

// `count` zeroed elements of device memory, for the rest of the program.
template <class T>
T* deviceZeros(size_t count) {
  T* pointer = nullptr;
  check(cudaMalloc(&pointer, count * sizeof(T)));
  check(cudaMemset(pointer, 0, count * sizeof(T)));
  return pointer;
}

template <class T>
T readBack(const T* pointer) {
  T value{};
  check(cudaMemcpy(&value, pointer, sizeof(T), cudaMemcpyDeviceToHost));
  return value;
}

// A value that a kernel must load, so that no proof at its launch can know it.
template <class T>
T* deviceValue(T value) {
  T* pointer = deviceZeros<T>(1);
  check(cudaMemcpy(pointer, &value, sizeof(T), cudaMemcpyHostToDevice));
  return pointer;
}
