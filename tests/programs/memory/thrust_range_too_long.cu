// Sums a device array with thrust::reduce, but the end of the range lies 24 elements past the
// allocation.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <cstdio>
#include <exception>
#include <vector>

#include "program.h"

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000, count = fixed ? n : 1024;
  std::vector<int> h(n, 3);
  int* data = nullptr;
  check(cudaMalloc(&data, n * sizeof(int)));
  check(cudaMemcpy(data, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  try {
    int total = thrust::reduce(thrust::device, data, data + count, 0);  // EXPECT kind=out-of-bounds access=read space=global at=launch
    failures += total != 3 * n;
  } catch (const std::exception& e) {
    std::printf("%s\n", e.what());
    ++failures;
  }
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaFree(data));
  return fixed && failures ? 1 : 0;
}
