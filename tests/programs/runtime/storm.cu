// A billion faulty writes and an endless faulty loop end within seconds, with a finding for each.
// REPORT: threads were stopped
// GPU-ONLY: launches a billion threads
// LEVELS: O2
#include <chrono>
#include <cstdlib>

#include "program.h"

__global__ void scatter(int* out, size_t limit) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < limit) out[i] = 1;  // EXPECT kind=out-of-bounds access=write
}

__global__ void search(const int* in, size_t first, size_t* found) {
  size_t i = first;
  while (in[i] != 1) ++i;  // EXPECT kind=out-of-bounds access=read
  *found = i;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* data = nullptr;
  size_t* found = nullptr;
  check(cudaMalloc(&data, 100 * sizeof(int)));
  check(cudaMalloc(&found, sizeof(size_t)));
  const auto start = std::chrono::steady_clock::now();
  scatter<<<1 << 20, 1024>>>(data, fixed ? 100 : size_t{1} << 30);
  search<<<1, 1>>>(data, fixed ? 0 : 100, found);
  check(cudaDeviceSynchronize());
  if (std::chrono::steady_clock::now() - start > std::chrono::seconds(20)) std::abort();
  return failures;
}
