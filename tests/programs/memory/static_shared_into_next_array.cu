// Rotates values through a shared array, but wraps one slot late, so the last thread writes towards
// the next array.
#include <vector>

#include "program.h"

__global__ void rotate_and_add(int* out, int wrap) {
  __shared__ int values[64];
  __shared__ int offsets[64];
  int t = threadIdx.x;
  values[t] = 0;
  offsets[t] = 1000 * t;
  __syncthreads();
  values[(t + 1) % wrap] = t;  // EXPECT kind=out-of-bounds access=write space=shared size=4 block=0,0,0 thread=63,0,0
  __syncthreads();
  out[t] = values[t] + offsets[63 - t];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 64;
  int* out = nullptr;
  check(cudaMalloc(&out, n * sizeof(int)));
  rotate_and_add<<<1, n>>>(out, fixed ? n : n + 1);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int t = 0; t < n; ++t) failures += h[t] != (t + n - 1) % n + 1000 * (n - 1 - t);
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
