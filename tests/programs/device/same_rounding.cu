// Checks fall between the products of a sum. The result must have the same bits as without them.
// GPU-ONLY: it is about the products that the GPU's back end fuses
// UNCHECKED: the kernels to compare with are exempt
#include <vector>

#include "program.h"

#define SUM_OF_PRODUCTS                                                \
  const float* x = rows[0];                                            \
  const int i = threadIdx.x;                                           \
  const float shared = x[i] * x[i + 1];                                \
  out[i] = x[i + 2] * rows[1][i] + rows[2][i + 3] * x[i + 4] - shared; \
  out[i + blockDim.x] = shared - rows[1][i + 5] * rows[2][i + 6];

// Products come before the pointer is looked up, and each has two uses.
#define EARLY_PRODUCTS                                                               \
  const float x = 0.1F * threadIdx.x, t = x * y, u = (x + 1) * (y + 0.3F);           \
  const float* row = rows[0];                                                        \
  const float a = t + x * row[threadIdx.x], b = u + t, c = u - row[threadIdx.x + 1]; \
  out[threadIdx.x] = a;                                                              \
  out[threadIdx.x + blockDim.x] = b / c;

__global__ void checkedEarly(float* const* rows, float* out, float y) { EARLY_PRODUCTS }

__attribute__((disable_sanitizer_instrumentation)) __global__ void exemptEarly(float* const* rows,
                                                                               float* out, float y){
    EARLY_PRODUCTS}

__global__ void checked(float* const* rows, float* out) {
  SUM_OF_PRODUCTS
}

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

  float* out = deviceZeros<float>(2 * threads);
  const auto results = [&] {
    std::vector<float> all(2 * threads);
    check(cudaMemcpy(all.data(), out, all.size() * sizeof(float), cudaMemcpyDeviceToHost));
    return all;
  };
  exempt<<<1, threads>>>(rows, out);
  std::vector<float> wanted = results();
  checked<<<1, threads>>>(rows, out);
  failures += results() != wanted || wanted[0] == 0.0F;
  exemptEarly<<<1, threads>>>(rows, out, 0.7F);
  wanted = results();
  checkedEarly<<<1, threads>>>(rows, out, 0.7F);
  return failures + (results() != wanted);
}
