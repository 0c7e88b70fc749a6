// Asks CUDA about memory that has gaps and is in quarantine; nothing is wrong.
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

  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  check(cudaMallocManaged(&block, 100 * sizeof(int)));
  check(cudaStreamAttachMemAsync(stream, block, 100 * sizeof(int), cudaMemAttachSingle));
  fill<0><<<1, 32, 0, stream>>>(block, 100);
  check(cudaStreamSynchronize(stream));
  failures += block[99] != 99;
  check(cudaGetLastError());
  return failures;
}
