// Keeps a device-heap buffer per thread across kernels, but runs the kernel that frees them before
// the one that reads them.
#include <cstdlib>
#include <vector>

#include "program.h"

__global__ void create(int** slots, int n) {
  int* p = static_cast<int*>(malloc(n * sizeof(int)));
  for (int k = 0; p && k < n; ++k) p[k] = 100 * threadIdx.x + k;
  slots[threadIdx.x] = p;
}

__global__ void destroy(int** slots) { free(slots[threadIdx.x]); }

__global__ void pick(int* const* slots, int k, int* out) {
  const int* p = slots[threadIdx.x];
  if (!p) return;
  int v = p[k];  // EXPECT kind=use-after-free access=read size=4
  out[threadIdx.x] = v;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int threads = 32;
  int **slots = nullptr, *out = nullptr;
  check(cudaMalloc(&slots, threads * sizeof(int*)));
  check(cudaMalloc(&out, threads * sizeof(int)));
  check(cudaMemset(out, 0, threads * sizeof(int)));
  create<<<1, threads>>>(slots, 16);
  if (!fixed) destroy<<<1, threads>>>(slots);
  pick<<<1, threads>>>(slots, 9, out);
  if (fixed) destroy<<<1, threads>>>(slots);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(threads);
  check(cudaMemcpy(h.data(), out, threads * sizeof(int), cudaMemcpyDeviceToHost));
  for (int t = 0; t < threads; ++t) failures += h[t] != 100 * t + 9;
  check(cudaFree(slots));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
