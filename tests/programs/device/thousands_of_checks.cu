// A kernel with so many checks that the pass cuts it into pieces. Values and barriers still cross
// the cuts, and the last access of all is the faulty one.
// LEVELS: O2
#include <cstdlib>

#include "program.h"

constexpr int kSteps = 600;

__global__ void chase(const int* next, int* out) {
  __shared__ int others[2];
  int at = 0;
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    at = next[at];  // EXPECT kind=out-of-bounds access=read count=2 allocation.offset=2396
    if (step % 100 == 50) {
      others[threadIdx.x] = at;
      __syncthreads();
      at = others[1 - threadIdx.x];
      __syncthreads();
    }
  }
  atomicAdd(out, at + 1);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int count = fixed ? kSteps : kSteps - 1;
  int links[kSteps];
  for (int i = 0; i < kSteps; ++i) links[i] = i + 1;
  int* next = deviceZeros<int>(count);
  check(cudaMemcpy(next, links, count * sizeof(int), cudaMemcpyHostToDevice));
  int* out = deviceZeros<int>(1);
  chase<<<1, 2>>>(next, out);
  if (readBack(out) != (fixed ? 2 * (kSteps + 1) : 2)) std::abort();
  return failures;
}
