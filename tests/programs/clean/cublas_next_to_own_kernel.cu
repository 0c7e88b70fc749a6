// Fills matrices in a kernel, multiplies them with cuBLAS and post-processes the product in another
// kernel; nothing is wrong.
// FLAGS: -lcublas
// REQUIRES: libcublas.so
// GPU-ONLY: calls cuBLAS
// UNCHECKED: those of cuBLAS are only guarded
#include <cublas_v2.h>
#include <vector>

#include "program.h"

static void check(cublasStatus_t s) { failures += s != CUBLAS_STATUS_SUCCESS; }

__host__ __device__ inline float entry(int i, int period) { return i % period - period / 2; }

__global__ void fill(float* matrix, int count, int period) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) matrix[i] = entry(i, period);
}

__global__ void relu(float* matrix, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) matrix[i] = fmaxf(matrix[i], 0.0f);
}

int main() {
  const int m = 67, n = 45, k = 129;
  const float one = 1.0f, zero = 0.0f;
  float *a = nullptr, *b = nullptr, *c = nullptr;
  check(cudaMalloc(&a, m * k * sizeof(float)));
  check(cudaMalloc(&b, k * n * sizeof(float)));
  check(cudaMalloc(&c, m * n * sizeof(float)));
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  fill<<<(m * k + 255) / 256, 256>>>(a, m * k, 7);
  fill<<<(k * n + 255) / 256, 256>>>(b, k * n, 5);
  check(cudaGetLastError());
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, m, b, k, &zero, c,
                    m));  // only cuBLAS initialises c
  relu<<<(m * n + 255) / 256, 256>>>(c, m * n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<float> h(m * n);
  check(cudaMemcpy(h.data(), c, m * n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int col = 0; col < n; ++col)
    for (int row = 0; row < m; ++row) {
      float want = 0.0f;  // small integers, so the sum is exact in any order
      for (int i = 0; i < k; ++i) want += entry(i * m + row, 7) * entry(col * k + i, 5);
      failures += h[col * m + row] != (want > 0.0f ? want : 0.0f);
    }
  check(cublasDestroy(handle));
  check(cudaFree(a));
  check(cudaFree(b));
  check(cudaFree(c));
  return failures ? 1 : 0;
}
