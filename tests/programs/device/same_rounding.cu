// Checks fall between the products of a sum. The result must have the same bits as without them.
// GPU-ONLY: it is about the products that the GPU's back end fuses
#include <vector>

#include "program.h"

#define SUM_OF_PRODUCTS                                                \
  const float* x = rows[0];                                            \
  const int i = threadIdx.x;                                           \
  const float shared = x[i] * x[i + 1];                                \
  out[i] = x[i + 2] * rows[1][i] + rows[2][i + 3] * x[i + 4] - shared; \
  out[i + blockDim.x] = shared - rows[1][i + 5] * rows[2][i + 6];

__global__ void checked(float* const* rows, float* out) { SUM_OF_PRODUCTS }

__attribute__((disable_sanitizer_instrumentation)) __global__ void exempt(float* const* rows,
                                                                          float* out) {
  SUM_OF_PRODUCTS
}

int main() {
  const int threads = 256;
  std::vector<float> values(threads + 6);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1.0F / static_cast<float>(3 + i);
  float* row = deviceZeros<float>(values.size());
  check(cudaMemcpy(row, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  float** rows = deviceZeros<float*>(3);
  const std::vector<float*> pointers(3, row);
  check(cudaMemcpy(rows, pointers.data(), 3 * sizeof(float*), cudaMemcpyHostToDevice));

  std::vector<float> results[2];
  float* out = deviceZeros<float>(2 * threads);
  for (const int side : {0, 1}) {
    (side == 0 ? checked : exempt)<<<1, threads>>>(rows, out);
    results[side].resize(2 * threads);
    check(
        cudaMemcpy(results[side].data(), out, 2 * threads * sizeof(float), cudaMemcpyDeviceToHost));
  }
  return failures != 0 || results[0] != results[1] || results[0][0] == 0.0F ? 1 : 0;
}
