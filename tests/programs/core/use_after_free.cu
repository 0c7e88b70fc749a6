// Squares an array, but frees the input before launching the kernel that reads it.
#include <vector>

#include "program.h"

__global__ void square(const int* in, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int v = in[i];  // EXPECT kind=use-after-free access=read size=4
  out[i] = v * v;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  int *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMemcpy(in, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  if (!fixed) check(cudaFree(in));
  square<<<4, 256>>>(in, out, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  if (fixed) check(cudaFree(in));
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i * i;
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
