// Fills a square matrix from a single block, but at length 33 the block has 1089 threads and the
// launch never runs.
#include <vector>

#include "program.h"

__global__ void products(int* matrix, int length) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < length && y < length) matrix[y * length + x] = (x + 1) * (y + 1);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int length = 33, n = length * length, side = fixed ? 16 : length;
  int* matrix = nullptr;
  check(cudaMalloc(&matrix, n * sizeof(int)));
  check(cudaMemset(matrix, 0, n * sizeof(int)));
  const dim3 block(side, side), grid((length + side - 1) / side, (length + side - 1) / side);
  products<<<grid, block>>>(matrix, length);  // EXPECT kind=invalid-launch
  if (fixed) check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), matrix, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != (i % length + 1) * (i / length + 1);
  check(cudaFree(matrix));
  return fixed && failures ? 1 : 0;
}
