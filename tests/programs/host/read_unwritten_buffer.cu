// Adds two arrays, but the second one was never uploaded, so the kernel reads memory that nothing
// wrote.
// OPTIONS: uninit=1
#include <vector>

#include "program.h"

__global__ void add(const int* a, const int* b, int* result, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int x = a[i];
  int y = b[i];  // EXPECT kind=uninitialized-read access=read size=4
  result[i] = x + y;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  int *a = nullptr, *b = nullptr, *result = nullptr;
  check(cudaMalloc(&a, n * sizeof(int)));
  check(cudaMalloc(&b, n * sizeof(int)));
  check(cudaMalloc(&result, n * sizeof(int)));
  check(cudaMemcpy(a, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  if (fixed) check(cudaMemcpy(b, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  add<<<4, 256>>>(a, b, result, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), result, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 2 * i;
  check(cudaFree(a));
  check(cudaFree(b));
  check(cudaFree(result));
  return fixed && failures ? 1 : 0;
}
