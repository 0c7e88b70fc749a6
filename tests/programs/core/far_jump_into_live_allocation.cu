// Updates one table entry, but with an index so wrong that it lands in the middle of another live
// allocation.
#include <cstdint>
#include <vector>

#include "program.h"

__global__ void set_entry(int* table, long long index, int value) {
  if (blockIdx.x == 1 && threadIdx.x == 5)
    table[index] = value;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=1,0,0 thread=5,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1 << 20;
  int *table = nullptr, *between = nullptr, *other = nullptr;
  check(cudaMalloc(&table, n * sizeof(int)));
  check(cudaMalloc(&between, n * sizeof(int)));
  check(cudaMalloc(&other, n * sizeof(int)));
  check(cudaMemset(table, 0, n * sizeof(int)));
  check(cudaMemset(other, 0, n * sizeof(int)));
  const long long distance =
      reinterpret_cast<std::intptr_t>(other) - reinterpret_cast<std::intptr_t>(table);
  const long long index = (fixed ? 0 : distance / static_cast<long long>(sizeof(int))) + n / 2;
  set_entry<<<2, 32>>>(table, index, 42);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), table, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != (i == n / 2 ? 42 : 0);
  check(cudaMemcpy(h.data(), other, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int v : h) failures += v != 0;
  check(cudaFree(table));
  check(cudaFree(between));
  check(cudaFree(other));
  return fixed && failures ? 1 : 0;
}
