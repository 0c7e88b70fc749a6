// Transposes between matrix descriptors passed by value, but the result keeps the source's row
// stride.
#include <vector>

#include "program.h"

struct Matrix {
  int rows, cols, stride;
  float* data;
};

__global__ void transpose(Matrix src, Matrix dst) {
  int r = blockIdx.x, c = threadIdx.x;
  if (r >= src.rows || c >= src.cols) return;
  float v = src.data[r * src.stride + c];
  dst.data[c * dst.stride + r] = v;  // EXPECT kind=out-of-bounds access=write space=global size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int rows = 20, cols = 24, n = rows * cols;
  Matrix src{rows, cols, cols, nullptr}, dst{cols, rows, fixed ? rows : cols, nullptr};
  std::vector<float> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  check(cudaMalloc(&src.data, n * sizeof(float)));
  check(cudaMalloc(&dst.data, n * sizeof(float)));
  check(cudaMemcpy(src.data, h.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  transpose<<<rows, 32>>>(src, dst);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), dst.data, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int r = 0; r < rows; ++r)
    for (int c = 0; c < cols; ++c) failures += h[c * rows + r] != r * cols + c;
  check(cudaFree(src.data));
  check(cudaFree(dst.data));
  return fixed && failures ? 1 : 0;
}
