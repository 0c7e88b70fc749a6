// Converts a matrix of bytes to float with one block row per matrix row, but 70000 rows exceed the
// limit on gridDim.y and the kernel never runs.
#include <algorithm>
#include <vector>

#include "program.h"

__global__ void dequantize(const signed char* in, float* out, int rows, int cols, float scale) {
  for (int row = blockIdx.y; row < rows; row += gridDim.y)
    out[row * cols + threadIdx.x] = scale * in[row * cols + threadIdx.x];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int rows = 70000, cols = 32, n = rows * cols;
  std::vector<signed char> in(n);
  std::vector<float> out(n);
  for (int i = 0; i < n; ++i) in[i] = i % 101 - 50;

  signed char* d_in;
  float* d_out;
  check(cudaMalloc(&d_in, n));
  check(cudaMalloc(&d_out, n * sizeof(float)));
  check(cudaMemcpy(d_in, in.data(), n, cudaMemcpyHostToDevice));
  check(cudaMemset(d_out, 0, n * sizeof(float)));
  const dim3 grid(1, fixed ? std::min(rows, 65535) : rows);
  dequantize<<<grid, cols>>>(d_in, d_out, rows, cols, 0.5f);  // EXPECT kind=invalid-launch
  if (fixed) check(cudaGetLastError());
  check(cudaMemcpy(out.data(), d_out, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += out[i] != 0.5f * in[i];
  check(cudaFree(d_in));
  check(cudaFree(d_out));
  return fixed && failures ? 1 : 0;
}
