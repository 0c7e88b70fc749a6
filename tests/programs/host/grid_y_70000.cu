// Numbers 70000 rows with one block each, but puts them on grid.y, whose limit is 65535.
#include <vector>

#include "program.h"

__global__ void number_cells(int* cells) {
  int row = blockIdx.y * gridDim.x + blockIdx.x;
  int i = row * blockDim.x + threadIdx.x;
  cells[i] = i;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int rows = 70000, width = 8, n = rows * width;
  int* cells = nullptr;
  check(cudaMalloc(&cells, n * sizeof(int)));
  check(cudaMemset(cells, 0, n * sizeof(int)));
  const dim3 grid = fixed ? dim3(rows, 1) : dim3(1, rows);
  number_cells<<<grid, width>>>(cells);  // EXPECT kind=invalid-launch
  if (fixed) check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), cells, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i;
  check(cudaFree(cells));
  return fixed && failures ? 1 : 0;
}
