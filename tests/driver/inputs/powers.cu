// A large exponent magnifies any error in the logarithm that powf takes.
#include <cfloat>
#include <cmath>
#include <cstdio>

constexpr int kCount = 256;

__global__ void raise(float* values) { values[threadIdx.x] = powf(values[threadIdx.x], 200); }

int main() {
  const auto baseAt = [](int index) { return 0.75F + index / 512.0F; };
  float* values = nullptr;
  cudaMallocManaged(&values, kCount * sizeof(float));
  for (int i = 0; i < kCount; ++i) values[i] = baseAt(i);
  raise<<<1, kCount>>>(values);
  cudaDeviceSynchronize();
  int wrong = 0;
  for (int i = 0; i < kCount; ++i) {
    wrong += !(std::fabs(values[i] / std::pow(double{baseAt(i)}, 200) - 1) <= 4 * FLT_EPSILON);
  }
  std::printf("%d beyond 4 ulp\n", wrong);
}
