// Our gaps and quarantine take nothing from a pool with a limit, and little from a large volume.
#include <cstdint>

#include "program.h"

uint64_t usedBytes(cudaMemPool_t pool) {
  uint64_t bytes = 0;
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &bytes));
  return bytes;
}

int main() {
  constexpr size_t kBytes = 32 << 20;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  properties.maxSize = 2 * kBytes;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties));

  void *first = nullptr, *second = nullptr;
  for (int round = 0; round < 40; ++round) {
    check(cudaMallocAsync(&first, 4096, nullptr));
    check(cudaFreeAsync(first, nullptr));
  }
  check(cudaMemSetMemPool(&properties.location, properties.allocType, pool));
  for (int round = 0; round < 3; ++round) {
    check(cudaMallocAsync(&first, kBytes, nullptr));
    check(cudaMallocFromPoolAsync(&second, kBytes, pool, nullptr));
    failures += usedBytes(pool) != 2 * kBytes;
    check(cudaFreeAsync(first, nullptr));
    check(cudaFreeAsync(second, nullptr));
    check(cudaStreamSynchronize(nullptr));
  }
  check(cudaMemPoolTrimTo(pool, 0));
  check(cudaMemPoolDestroy(pool));

  // Other programs may share the device, so the distance to the next block is what tells.
  cudaPitchedPtr volume{};
  check(cudaMalloc3D(&volume, {512, 512, 1}));
  check(cudaMalloc(&first, 256 << 10));
  failures += volume.ysize != 512;
  const auto distance = static_cast<char*>(first) - static_cast<char*>(volume.ptr);
  failures += distance == 2 * 512 * 512;
  return failures;
}
