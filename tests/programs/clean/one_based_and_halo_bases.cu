// Passes kernels 1-based, halo-offset and global-row base pointers that lie before or inside their
// buffers; nothing is wrong.
#include <vector>

#include "program.h"

__global__ void fill_one_based(int* a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
  if (i <= n) a[i] = i;
}

// `interior` points past the halo; `result` is indexed by global row, although only some rows are
// stored.
__global__ void stencil(const int* interior, int* result, int width, int first_row) {
  int x = threadIdx.x, y = blockIdx.x;
  result[(first_row + y) * width + x] =
      interior[(y - 1) * width + x] + interior[(y + 1) * width + x];
}

int main() {
  const int width = 128, rows = 6, n = (rows + 2) * width, first_row = 4;
  int *before = nullptr, *grid = nullptr, *slab = nullptr;
  check(cudaMalloc(&before, n * sizeof(int)));
  check(cudaMalloc(&grid, n * sizeof(int)));
  check(cudaMalloc(&slab, rows * width * sizeof(int)));
  fill_one_based<<<n / 256, 256>>>(before - 1, n);
  fill_one_based<<<n / 256, 256>>>(grid - 1, n);  // may point at the last element of `before`
  stencil<<<rows, width>>>(grid + width, slab - first_row * width, width,
                           first_row);  // may point into `grid`
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), before, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i + 1;
  check(cudaMemcpy(h.data(), slab, rows * width * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < rows * width; ++i) failures += h[i] != 2 * (i + width + 1);
  check(cudaFree(before));
  check(cudaFree(grid));
  check(cudaFree(slab));
  return failures ? 1 : 0;
}
