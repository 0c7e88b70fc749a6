// Hashes with a 96-word state held in registers, but launches 1024 threads a block, which allows
// only 64 registers each.
// FLAGS: -O2
// GPU-ONLY: only ptxas knows the register count
#include <vector>

#include "program.h"

constexpr int kWords = 96;

__host__ __device__ inline unsigned scramble(unsigned key, int rounds) {
  unsigned state[kWords], digest = 0;
#pragma unroll
  for (int k = 0; k < kWords; ++k) state[k] = key * (2 * k + 1) + k;
#pragma unroll 1
  for (int r = 0; r < rounds; ++r) {
#pragma unroll
    for (int k = 0; k < kWords; ++k)
      state[k] = state[k] * 2654435761u + (state[(k + 1) % kWords] >> 3);
  }
#pragma unroll
  for (int k = 0; k < kWords; ++k) digest = digest * 31 + state[k];
  return digest;
}

__global__ void hash_all(unsigned* out, int rounds) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = scramble(i, rounds);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 2048, rounds = 5, block = fixed ? 256 : 1024;
  unsigned* out = nullptr;
  check(cudaMalloc(&out, n * sizeof(unsigned)));
  check(cudaMemset(out, 0, n * sizeof(unsigned)));
  hash_all<<<n / block, block>>>(out, rounds);  // EXPECT kind=invalid-launch
  if (fixed) check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<unsigned> h(n);
  check(cudaMemcpy(h.data(), out, n * sizeof(unsigned), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != scramble(i, rounds);
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
