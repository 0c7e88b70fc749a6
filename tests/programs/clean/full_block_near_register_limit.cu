// Launches 1024 threads a block of a kernel that needs nearly all the 64 registers this allows;
// nothing is wrong.
#include <vector>

#include "program.h"

constexpr int kWords = 48;

__host__ __device__ inline unsigned scramble(const unsigned* a, const unsigned* b, unsigned i,
                                             unsigned n, int rounds) {
  unsigned state[kWords], digest = 0;
#pragma unroll
  for (int k = 0; k < kWords; ++k) state[k] = i * (2 * k + 1) + k;
#pragma unroll 1
  for (int r = 0; r < rounds; ++r) {
    state[0] += a[state[kWords - 1] & (n - 1)];
    state[1] ^= b[state[kWords / 2] & (n - 1)];
#pragma unroll
    for (int k = 0; k < kWords; ++k)
      state[k] = state[k] * 2654435761u + (state[(k + 1) % kWords] >> 3);
  }
#pragma unroll
  for (int k = 0; k < kWords; ++k) digest = digest * 31 + state[k];
  return digest;
}

// There are deliberately no launch bounds: the kernel fits as it is.
__global__ void hash_all(const unsigned* a, const unsigned* b, unsigned* out, unsigned n,
                         int rounds) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = scramble(a, b, i, n, rounds);
}

int main() {
  const unsigned n = 4096, rounds = 6;
  std::vector<unsigned> first(n), second(n), h(n);
  for (unsigned i = 0; i < n; ++i) first[i] = i * i, second[i] = ~i;
  unsigned *a = nullptr, *b = nullptr, *out = nullptr;
  check(cudaMalloc(&a, n * sizeof(unsigned)));
  check(cudaMalloc(&b, n * sizeof(unsigned)));
  check(cudaMalloc(&out, n * sizeof(unsigned)));
  check(cudaMemcpy(a, first.data(), n * sizeof(unsigned), cudaMemcpyHostToDevice));
  check(cudaMemcpy(b, second.data(), n * sizeof(unsigned), cudaMemcpyHostToDevice));
  hash_all<<<n / 1024, 1024>>>(a, b, out, n, rounds);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(unsigned), cudaMemcpyDeviceToHost));
  for (unsigned i = 0; i < n; ++i)
    failures += h[i] != scramble(first.data(), second.data(), i, n, rounds);
  check(cudaFree(a));
  check(cudaFree(b));
  check(cudaFree(out));
  return failures ? 1 : 0;
}
