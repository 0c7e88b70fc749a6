// Fills one of several 2048-byte buffers, but with a count that runs on into the live buffer behind
// it.
#include <vector>

#include "program.h"

__global__ void fill(int* out, int n, int value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = value;  // EXPECT kind=out-of-bounds access=write space=global size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 512, count = 4;
  int* buffers[count] = {};
  for (int*& b : buffers) {
    check(cudaMalloc(&b, n * sizeof(int)));
    check(cudaMemset(b, 0, n * sizeof(int)));
  }
  int target = 0;  // prefer a buffer that another one follows without a gap
  for (int a = 0; a < count; ++a)
    for (int b = 0; b < count; ++b)
      if (buffers[a] + n == buffers[b]) target = a;
  fill<<<5, 128>>>(buffers[target], fixed ? n : n + 32, 7);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  for (int b = 0; b < count; ++b) {
    check(cudaMemcpy(h.data(), buffers[b], n * sizeof(int), cudaMemcpyDeviceToHost));
    for (int v : h) failures += v != (b == target ? 7 : 0);
  }
  for (int* b : buffers) check(cudaFree(b));
  return fixed && failures ? 1 : 0;
}
