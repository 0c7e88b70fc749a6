// Passes a zero-size allocation, a null pointer and a freed pointer that the kernel never
// dereferences; nothing is wrong.
#include <cstring>
#include <vector>

#include "program.h"

__global__ void combine(int* out, const int* extra, int extra_count, const int* optional,
                        bool use_optional) {
  int t = threadIdx.x, total = t;
  for (int k = 0; k < extra_count; ++k) total += extra[k];
  if (optional && use_optional) total += optional[t];
  out[t] += total;
}

__global__ void copy_bytes(char* dst, const char* src, size_t bytes) { memcpy(dst, src, bytes); }

int main() {
  const int n = 128;
  int *empty = nullptr, *out = nullptr, *retired = nullptr;
  check(cudaMalloc(&empty, 0));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMalloc(&retired, n * sizeof(int)));
  check(cudaFree(retired));
  check(cudaMemset(out, 0, n * sizeof(int)));
  std::vector<int> h(n);
  check(cudaMemcpy(empty, h.data(), 0, cudaMemcpyHostToDevice));
  check(cudaMemset(empty, 0, 0));
  combine<<<1, n>>>(out, empty, 0, nullptr, true);
  combine<<<1, n>>>(out, nullptr, 0, retired, false);
  copy_bytes<<<1, 1>>>(reinterpret_cast<char*>(out + n), reinterpret_cast<char*>(out), 0);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int t = 0; t < n; ++t) failures += h[t] != 2 * t;
  check(cudaFree(empty));
  check(cudaFree(nullptr));
  check(cudaFree(out));
  return failures ? 1 : 0;
}
