// Reads each row's last element in a function that is not inlined, but asks for column `width`,
// past the final row.
#include <vector>

#include "program.h"

__device__ __noinline__ double element(const double* row, int column) {
  return row[column];  // EXPECT kind=out-of-bounds access=read space=global size=8 block=0,0,0 thread=63,0,0
}

__global__ void last_column(const double* matrix, double* out, int width, int column) {
  int r = threadIdx.x;
  out[r] = element(matrix + r * width, column);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int height = 64, width = 16, n = height * width;
  std::vector<double> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  double *matrix = nullptr, *out = nullptr;
  check(cudaMalloc(&matrix, n * sizeof(double)));
  check(cudaMalloc(&out, height * sizeof(double)));
  check(cudaMemcpy(matrix, h.data(), n * sizeof(double), cudaMemcpyHostToDevice));
  last_column<<<1, height>>>(matrix, out, width, fixed ? width - 1 : width);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, height * sizeof(double), cudaMemcpyDeviceToHost));
  for (int r = 0; r < height; ++r) failures += h[r] != r * width + width - 1;
  check(cudaFree(matrix));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
