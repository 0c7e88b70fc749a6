// Recurses, which makes the sanitizer raise the stack limit, and reads the limit back unchanged;
// nothing is wrong.
#include "program.h"

__device__ __noinline__ int sum(const int* data, int count) {
  if (count == 0) return 0;
  const int rest = sum(data + 1, count - 1);
  return rest ^ (rest >> 3) ^ data[0];
}

__global__ void total(const int* data, int count, int* out) { *out = sum(data, count); }

int main() {
  constexpr int kDepth = 8;
  size_t before = 0, after = 0;
  int *data = nullptr, result = -1;
  check(cudaDeviceGetLimit(&before, cudaLimitStackSize));
  check(cudaMalloc(&data, (kDepth + 1) * sizeof(int)));
  check(cudaMemset(data, 0, kDepth * sizeof(int)));
  total<<<1, 1>>>(data, kDepth, data + kDepth);
  check(cudaMemcpy(&result, data + kDepth, sizeof result, cudaMemcpyDeviceToHost));
  check(cudaDeviceGetLimit(&after, cudaLimitStackSize));
  return failures + (result != 0) + (before != after);
}
