// thrust::transform, which on sm_90 moves its tiles with bulk copies and mbarriers.
// LEVELS: O2
#include <thrust/execution_policy.h>
#include <thrust/transform.h>

#include "../program.h"

int main() {
  const int n = 10007;
  int* data = nullptr;
  check(cudaMallocManaged(&data, 3 * n * sizeof(int)));
  for (int i = 0; i < 2 * n; ++i) data[i] = i;
  thrust::transform(thrust::device, data, data + n, data + n, data + 2 * n, cuda::std::plus<int>());
  check(cudaDeviceSynchronize());
  for (int i = 0; i < n; ++i) failures += data[2 * n + i] != 2 * i + n;
  return failures != 0;
}
