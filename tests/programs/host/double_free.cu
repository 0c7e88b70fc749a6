// Negates an array in place, but then frees it under both its input and its output name.
#include <vector>

#include "program.h"

__global__ void negate(const int* in, int* out) { out[threadIdx.x] = -in[threadIdx.x]; }

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 256;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  int* in = nullptr;
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMemcpy(in, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  int* out = in;
  negate<<<1, n>>>(in, out);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != -i;
  check(cudaFree(in));
  if (fixed) out = nullptr;
  check(cudaFree(out));  // EXPECT kind=double-free
  return fixed && failures ? 1 : 0;
}
