// Replaces a buffer by a new one of equal size, but launches with a stale copy of the old pointer.
#include <vector>

#include "program.h"

__global__ void iota(int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = i;  // EXPECT kind=use-after-free access=write size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 4096;
  int* buffer = nullptr;
  check(cudaMalloc(&buffer, n * sizeof(int)));
  int* cached = buffer;
  iota<<<n / 256, 256>>>(cached, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaFree(buffer));
  check(cudaMalloc(&buffer, n * sizeof(int)));  // usually gets the same address back
  check(cudaMemset(buffer, 0, n * sizeof(int)));
  if (fixed) cached = buffer;
  iota<<<n / 256, 256>>>(cached, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), buffer, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i;
  check(cudaFree(buffer));
  return fixed && failures ? 1 : 0;
}
