// Asks CUDA about memory that has gaps and is in quarantine, and uses a buffer of over 4 GiB;
// nothing is wrong.
// GPU-ONLY: asks for the driver's own figures
#include <cstdint>

#include "inputs/fill.h"
#include "program.h"

int main() {
  int* block = nullptr;
  check(cudaMalloc(&block, 64 << 20));
  check(cudaFree(block));
  cudaPointerAttributes attributes;
  check(cudaPointerGetAttributes(&attributes, block));
  failures += attributes.type != cudaMemoryTypeUnregistered;

  cudaMemPool_t pool;
  uint64_t used = 0;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  for (const bool isLive : {true, false}) {
    check(isLive ? cudaMallocAsync(&block, 1024, 0) : cudaFreeAsync(block, 0));
    check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    failures += used != (isLive ? 1024 : 0);
  }
  check(cudaDeviceSynchronize());

  size_t freeBytes = 0, totalBytes = 0;
  const size_t count = (size_t{5} << 30) / sizeof(int);
  check(cudaMemGetInfo(&freeBytes, &totalBytes));
  if (freeBytes > 2 * count * sizeof(int)) {
    check(cudaMalloc(&block, count * sizeof(int)));
    fill<0><<<1, 32>>>(block + count - 100, 100);
    check(cudaFree(block));
  }
  check(cudaGetLastError());
  return failures;
}
