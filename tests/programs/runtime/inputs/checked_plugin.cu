// A checked library for a program to load and unload.
#include <cuda_runtime.h>

__device__ int counters[4];

__global__ void count(int index) { ++counters[index]; }

extern "C" int run(int index) {
  count<<<1, 1>>>(index);
  return cudaGetLastError();
}
