#include "scale.h"

__device__ void store(int* out, int index, int value);

__global__ void scale(int* out) { store(out, threadIdx.x, FACTOR * threadIdx.x); }

int scaleFour(int threads) {
  int* out = nullptr;
  cudaMalloc(&out, 4 * sizeof(int));
  scale<<<1, max(threads, 1)>>>(out);
  int last = 0;
  cudaMemcpy(&last, out + 3, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(out);
  return last;
}
