// Sums a global and a shared array with one non-inlined function, but passes too long a count for
// the shared one.
#include <vector>

#include "program.h"

__device__ __noinline__ int sum(const int* values, int count) {
  int total = 0;
  for (int k = 0; k < count; ++k)
    total += values[k];  // EXPECT kind=out-of-bounds access=read space=shared block=0,0,0 thread=7,0,0
  return total;
}

__global__ void two_sums(const int* in, int n, int tile_count, int* out) {
  __shared__ int tile[32];
  __shared__ int squares[32];
  int t = threadIdx.x;
  tile[t] = 2 * in[t];
  squares[t] = t * t;
  __syncthreads();
  if (t == 7) out[0] = sum(in, n) + sum(tile, tile_count) + squares[n % 32];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 35;
  std::vector<int> h(n, 1);
  int *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMalloc(&out, sizeof(int)));
  check(cudaMemcpy(in, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  two_sums<<<1, 32>>>(in, n, fixed ? 32 : n, out);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, sizeof(int), cudaMemcpyDeviceToHost));
  failures += h[0] != 35 + 64 + 9;
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
