// Counts scores from 0 to 100 with atomicAdd, but has only 100 bins for the 101 possible scores.
#include <vector>

#include "program.h"

__global__ void histogram(const int* scores, int n, unsigned* bins) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int score = scores[i];
  atomicAdd(&bins[score], 1u);  // EXPECT kind=out-of-bounds access=atomic space=global size=4 block=2,0,0 thread=188,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000, bin_count = fixed ? 101 : 100;
  std::vector<int> h(n);
  std::vector<unsigned> want(101), got(101);
  for (int i = 0; i < n; ++i) h[i] = i == 700 ? 100 : i % 100;
  for (int s : h) ++want[s];
  int* scores = nullptr;
  unsigned* bins = nullptr;
  check(cudaMalloc(&scores, n * sizeof(int)));
  check(cudaMalloc(&bins, bin_count * sizeof(unsigned)));
  check(cudaMemcpy(scores, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  check(cudaMemset(bins, 0, bin_count * sizeof(unsigned)));
  histogram<<<4, 256>>>(scores, n, bins);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(got.data(), bins, bin_count * sizeof(unsigned), cudaMemcpyDeviceToHost));
  failures += got != want;
  check(cudaFree(scores));
  check(cudaFree(bins));
  return fixed && failures ? 1 : 0;
}
