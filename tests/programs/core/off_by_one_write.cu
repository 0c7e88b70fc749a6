// Fills an array with even numbers, but passes the count as the last index, so one thread writes
// past the end.
#include <vector>

#include "program.h"

__global__ void fill_even(int* out, int last) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= last)
    out[i] = 2 * i;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=3,0,0 thread=232,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000;
  int* out = nullptr;
  check(cudaMalloc(&out, n * sizeof(int)));
  fill_even<<<4, 256>>>(out, fixed ? n - 1 : n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 2 * i;
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
