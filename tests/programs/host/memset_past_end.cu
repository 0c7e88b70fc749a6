// Clears an array of shorts before adding to it, but sizes the cudaMemset for ints.
#include <vector>

#include "program.h"

__global__ void add_index(short* data, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] += i;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 100;
  const size_t bytes = n * (fixed ? sizeof(short) : sizeof(int));
  short* data = nullptr;
  check(cudaMalloc(&data, n * sizeof(short)));
  check(cudaMemset(data, 0, bytes));  // EXPECT kind=out-of-bounds access=write space=global
  add_index<<<1, 128>>>(data, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<short> h(n);
  check(cudaMemcpy(h.data(), data, n * sizeof(short), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i;
  check(cudaFree(data));
  return fixed && failures ? 1 : 0;
}
