// Chooses between buffers of different sizes per thread and swaps two pointers in a loop; nothing
// is wrong.
#include <vector>

#include "program.h"

__global__ void concatenate(const int* a, int a_count, const int* b, int* out) {
  int i = threadIdx.x;
  const int* source = i < a_count ? a : b;
  out[i] = source[i < a_count ? i : i - a_count];
}

__global__ void sum_both(const int* a, int a_count, const int* b, int total_count, int* sum) {
  const int* p = a;
  int total = 0;
  for (int k = 0; k < total_count; ++k) {
    if (k == a_count) p = b;
    total += *p++;
  }
  *sum = total;
}

__global__ void rotate(int* from, int* to, int steps) {
  for (int s = 0; s < steps; ++s) {
    to[threadIdx.x] = from[(threadIdx.x + 1) % blockDim.x];
    __syncthreads();
    int* old = from;
    from = to;
    to = old;
  }
}

int main() {
  const int a_count = 5, n = 256, steps = 7;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  int *a = nullptr, *b = nullptr, *ping = nullptr, *pong = nullptr;
  check(cudaMalloc(&a, a_count * sizeof(int)));
  check(cudaMalloc(&b, (n - a_count) * sizeof(int)));
  check(cudaMalloc(&ping, n * sizeof(int)));
  check(cudaMalloc(&pong, (n + 1) * sizeof(int)));
  check(cudaMemcpy(a, h.data(), a_count * sizeof(int), cudaMemcpyHostToDevice));
  check(cudaMemcpy(b, &h[a_count], (n - a_count) * sizeof(int), cudaMemcpyHostToDevice));
  concatenate<<<1, n>>>(a, a_count, b, ping);
  rotate<<<1, n>>>(ping, pong, steps);  // an odd number of steps ends in `pong`
  sum_both<<<1, 1>>>(a, a_count, b, n, pong + n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  h.resize(n + 1);
  check(cudaMemcpy(h.data(), pong, (n + 1) * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != (i + steps) % n;
  failures += h[n] != n * (n - 1) / 2;
  check(cudaFree(a));
  check(cudaFree(b));
  check(cudaFree(ping));
  check(cudaFree(pong));
  return failures ? 1 : 0;
}
