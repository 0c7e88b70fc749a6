// Keeps per-group minima in a 7-byte array with atomic_ref, which is correct although the library
// works on the whole 32-bit word around the last bytes.
#include <algorithm>
#include <cstdint>
#include <cuda/atomic>
#include <vector>

#include "program.h"

__global__ void group_minimum(const int8_t* values, int groups, int8_t* minima) {
  cuda::atomic_ref<int8_t, cuda::thread_scope_device> minimum(minima[threadIdx.x % groups]);
  minimum.fetch_min(values[threadIdx.x], cuda::memory_order_relaxed);
}

int main() {
  const int n = 96, groups = 7;
  std::vector<int8_t> values(n), expected(groups, 127), minima(groups);
  for (int i = 0; i < n; ++i) {
    values[i] = 5 + i * 37 % 113;
    expected[i % groups] = std::min(expected[i % groups], values[i]);
  }

  int8_t *d_values, *d_minima;
  check(cudaMalloc(&d_values, n));
  check(cudaMalloc(&d_minima, groups));
  check(cudaMemcpy(d_values, values.data(), n, cudaMemcpyHostToDevice));
  check(cudaMemset(d_minima, 127, groups));
  group_minimum<<<1, n>>>(d_values, groups, d_minima);
  check(cudaGetLastError());
  check(cudaMemcpy(minima.data(), d_minima, groups, cudaMemcpyDeviceToHost));
  failures += minima != expected;
  check(cudaFree(d_values));
  check(cudaFree(d_minima));
  return failures ? 1 : 0;
}
