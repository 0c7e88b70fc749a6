// Reads a pool's block that nothing has written yet, and one that only its last owner wrote.
// OPTIONS: uninit=1
#include <cudamem.h>

#include "program.h"

constexpr int kCount = 64, kBytes = kCount * sizeof(int);

__global__ void fill(int* block, int value) { block[threadIdx.x] = value; }

__global__ void readFresh(const int* block, int* out) {
  out[threadIdx.x] = block[threadIdx.x];  // EXPECT kind=uninitialized-read allocation.size=256
}

__global__ void readReused(int* const* loaded, int* out) {
  const int* block = *loaded;
  out[threadIdx.x] = block[threadIdx.x];  // EXPECT kind=uninitialized-read allocation.size=256
}

__global__ void readCleared(const int* block, int* out) { out[threadIdx.x] = block[threadIdx.x]; }

static int* take(int* block) {
  cudamem_pool_alloc(block, kBytes);
  return block;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int *pool = nullptr, *clearing = nullptr, *out = deviceZeros<int>(kCount);
  failures += cudaMalloc(&pool, 4 * kBytes) + cudaMalloc(&clearing, 4 * kBytes);

  int *first = take(pool), *second = take(pool + kCount);
  fill<<<1, kCount>>>(first, 0xa7a7a7a7);  // What we poison with is a value like any other.
  readCleared<<<1, kCount>>>(first, out);
  if (fixed) fill<<<1, kCount>>>(second, 2);
  readFresh<<<1, kCount>>>(second, out);

  cudamem_pool_free(first);
  if (take(first); fixed) fill<<<1, kCount>>>(first, 3);
  readReused<<<1, kCount>>>(deviceValue(first), out);
  failures += fixed && readBack(out) != 3;

  // This pool clears its blocks as they come back.
  fill<<<1, kCount>>>(take(clearing), 4);
  cudamem_pool_free(clearing);
  failures += cudaMemset(clearing, 0, kBytes);
  readCleared<<<1, kCount>>>(take(clearing), out);
  return failures + (readBack(out) != 0);
}
