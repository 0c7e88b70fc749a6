// Builds prefix sums in scratch memory from device-side malloc, but allocates n entries for the n +
// 1 sums.
#include <cstdlib>
#include <vector>

#include "program.h"

__global__ void range_sums(int* out, int n, int capacity) {
  int t = threadIdx.x;
  int* prefix = static_cast<int*>(malloc(capacity * sizeof(int)));
  if (!prefix) {
    out[t] = -1;
    return;
  }
  int total = 0;
  for (int k = 0; k <= n; ++k) {
    prefix[k] = total;  // EXPECT kind=out-of-bounds access=write space=global
    total += k + t;
  }
  out[t] = prefix[t % n + 1] - prefix[t % n];  // MAY-REPORT
  free(prefix);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int threads = 32, n = 10;
  int* out = nullptr;
  check(cudaMalloc(&out, threads * sizeof(int)));
  range_sums<<<1, threads>>>(out, n, fixed ? n + 1 : n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(threads);
  check(cudaMemcpy(h.data(), out, threads * sizeof(int), cudaMemcpyDeviceToHost));
  for (int t = 0; t < threads; ++t) failures += h[t] != t % n + t;
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
