// Reverses a managed array into another, but mirrors about n instead of n - 1, so thread 0 writes
// past the end.

#include "program.h"

__global__ void reverse(const int* in, int* out, int n, int mirror) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int v = in[i];
  out[mirror - i] = v;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=0,0,0 thread=0,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 3000;
  int *in = nullptr, *out = nullptr;
  check(cudaMallocManaged(&in, n * sizeof(int)));
  check(cudaMallocManaged(&out, n * sizeof(int)));
  for (int i = 0; in && i < n; ++i) in[i] = i;
  reverse<<<(n + 255) / 256, 256>>>(in, out, n, fixed ? n - 1 : n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  if (fixed && !failures)
    for (int i = 0; i < n; ++i) failures += out[i] != n - 1 - i;
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
