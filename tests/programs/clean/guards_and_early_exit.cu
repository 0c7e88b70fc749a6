// Forms out-of-range addresses that guards never use, and leaves loops before their bounds pass the
// end; nothing is wrong.
#include <vector>

#include "program.h"

__global__ void sum_neighbours(const int* in, int* out, int n, int reach) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int* p = in + i;
  int total = 0;
  for (int d = -reach; d <= reach; ++d) total += i + d >= 0 && i + d < n ? p[d] : 0;
  if (i < n) out[i] = total;
}

__global__ void distance_to_zero(const int* in, int* out, int n, int bound) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, k = 0;
  if (i >= n) return;
  for (; k < bound; ++k)
    if (in[i + k] == 0) break;  // the last element is zero
  out[i] = k;
}

__global__ void add_if_enabled(const int* in, int* out, long long far, const int* enabled,
                               int rounds) {
  for (int r = 0; r < rounds; ++r)
    if (enabled[r]) out[r] += in[far];  // loop-invariant address, never reached
}

int main() {
  const int n = 301, reach = 2;
  std::vector<int> values(n, 1), h(n);
  values[n - 1] = 0;
  int *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMemcpy(in, values.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  sum_neighbours<<<4, 128>>>(in, out, n, reach);
  check(cudaGetLastError());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) {
    int want = 0;
    for (int j = i - reach; j <= i + reach; ++j) want += j >= 0 && j < n ? values[j] : 0;
    failures += h[i] != want;
  }
  distance_to_zero<<<4, 128>>>(in, out, n, 1 << 20);
  add_if_enabled<<<1, 1>>>(in, out, 1LL << 30, in + n - 1, 1);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != n - 1 - i;
  check(cudaFree(in));
  check(cudaFree(out));
  return failures ? 1 : 0;
}
