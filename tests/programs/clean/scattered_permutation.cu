// Scatters a million values by a random permutation and gathers them back; nothing is wrong.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "program.h"

__global__ void scatter(const int* order, int* shuffled, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) shuffled[order[i]] = 3 * i;
}

__global__ void gather(const int* order, const int* shuffled, int* restored, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) restored[i] = shuffled[order[i]];
}

int main() {
  const int n = 1000003, blocks = (n + 255) / 256;
  std::vector<int> permutation(n), h(n);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::shuffle(permutation.begin(), permutation.end(), std::mt19937(1));
  int *order = nullptr, *shuffled = nullptr, *restored = nullptr;
  check(cudaMalloc(&order, n * sizeof(int)));
  check(cudaMalloc(&shuffled, n * sizeof(int)));
  check(cudaMalloc(&restored, n * sizeof(int)));
  check(cudaMemcpy(order, permutation.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  scatter<<<blocks, 256>>>(order, shuffled, n);
  gather<<<blocks, 256>>>(order, shuffled, restored, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), shuffled, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[permutation[i]] != 3 * i;
  check(cudaMemcpy(h.data(), restored, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 3 * i;
  check(cudaFree(order));
  check(cudaFree(shuffled));
  check(cudaFree(restored));
  return failures ? 1 : 0;
}
