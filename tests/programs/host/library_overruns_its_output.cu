// Gives cuBLAS a leading dimension that is one too large for the output.
// FLAGS: -lcublas
// REQUIRES: libcublas.so
// GPU-ONLY: calls cuBLAS
// UNCHECKED: the kernels of cuBLAS are only guarded
// LEVELS: O2
#include <cublas_v2.h>

#include "program.h"

int main(int argc, char** argv) {
  const int n = 32, ldc = isFixed(argc, argv) ? n : n + 1;
  const float one = 1, zero = 0;
  float *a = deviceZeros<float>(n * n), *c = deviceZeros<float>(n * n);
  cublasHandle_t handle = nullptr;
  failures += cublasCreate(&handle);
  failures += cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &zero, c, ldc);  // EXPECT kind=out-of-bounds access=write at=launch allocation.size=4096
  check(cudaDeviceSynchronize());
  return failures + cublasDestroy(handle);
}
