// Fills rows reached through a device array of pointers, but row 5 was allocated one element short.
#include <vector>

#include "program.h"

__global__ void fill_rows(int* const* rows) {
  int* row = rows[blockIdx.x];
  int value = blockIdx.x * 1000 + threadIdx.x;
  row[threadIdx.x] = value;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=5,0,0 thread=95,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int height = 8, width = 96;
  std::vector<int*> rows(height);
  std::vector<int> lengths(height, width), h(width);
  if (!fixed) lengths[5] = width - 1;
  for (int r = 0; r < height; ++r) check(cudaMalloc(&rows[r], lengths[r] * sizeof(int)));
  int** table = nullptr;
  check(cudaMalloc(&table, height * sizeof(int*)));
  check(cudaMemcpy(table, rows.data(), height * sizeof(int*), cudaMemcpyHostToDevice));
  fill_rows<<<height, width>>>(table);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  for (int r = 0; r < height; ++r) {
    check(cudaMemcpy(h.data(), rows[r], lengths[r] * sizeof(int), cudaMemcpyDeviceToHost));
    for (int c = 0; c < lengths[r]; ++c) failures += h[c] != r * 1000 + c;
    check(cudaFree(rows[r]));
  }
  check(cudaFree(table));
  return fixed && failures ? 1 : 0;
}
