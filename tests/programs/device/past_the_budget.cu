// A kernel with more checks than its budget gets simpler ones, and still all of them. The repeats
// of a faulty access are skipped too, and its neighbours are not.
// LEVELS: O2
#include <cstdlib>

#include "program.h"

constexpr int kSteps = 550;

__global__ void tally(const int* slots, int* out) {
  __shared__ volatile int counts[4];
  for (volatile int& count : counts) count = 0;
  const int good = slots[0];
  const int other = slots[1];
  int sum = 0;
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    counts[good] = step;
    sum += counts[other];  // EXPECT kind=out-of-bounds access=read space=shared
  }
  out[0] = sum;
  out[1] = counts[good];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int chosen[] = {3, fixed ? 3 : 4};
  int* slots = deviceZeros<int>(2);
  check(cudaMemcpy(slots, chosen, sizeof chosen, cudaMemcpyHostToDevice));
  int* out = deviceZeros<int>(2);
  tally<<<1, 1>>>(slots, out);
  if (readBack(out) != (fixed ? kSteps * (kSteps - 1) / 2 : 0)) std::abort();
  if (readBack(out + 1) != kSteps - 1) std::abort();
  return failures;
}
