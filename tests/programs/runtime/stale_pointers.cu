// A pointer stays stale however its memory is used again, and a pool's memory outlives a reset.
// REPORT: also seen with a freed 314572800-byte buffer
// REPORT: also seen with a freed 64-byte buffer
// REPORT: also seen with a freed 256-byte buffer
#include "program.h"

__global__ void touch(int* place) {
  *place = 1;  // EXPECT kind=use-after-free allocation.size=1024 count=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const auto use = [&](int* stale, int* fresh) {
    touch<<<1, 1>>>(fixed ? fresh : stale);
    check(cudaDeviceSynchronize());
  };
  int *first = nullptr, *next = nullptr;
  for (int round = 0; round <= 100; ++round) {
    check(cudaFree(next));
    check(cudaMalloc(&next, 1024));
    if (round == 0) first = next;
  }
  use(first, next);

  check(cudaMalloc(&first, 300 << 20));
  check(cudaFree(first));
  check(cudaMalloc(&next, 300 << 20));
  use(first, next);

  cudaStream_t abandoned = nullptr;
  check(cudaStreamCreateWithFlags(&abandoned, cudaStreamNonBlocking));
  check(cudaStreamBeginCapture(abandoned, cudaStreamCaptureModeRelaxed));
  check(cudaStreamDestroy(abandoned));
  check(cudaMalloc(&first, 64));
  check(cudaFree(first));
  check(cudaMalloc(&next, 64));
  use(first, next);

  int* pooled = nullptr;
  check(cudaMalloc(&first, 256));
  check(cudaMallocAsync(&pooled, 256, nullptr));
  check(cudaDeviceSynchronize());
  check(cudaDeviceReset());
  check(cudaMalloc(&next, 256));
  use(first, next);
  use(pooled, pooled);
  check(cudaFree(pooled));
  return failures;
}
