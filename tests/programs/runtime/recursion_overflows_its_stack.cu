// Recurses deeper than the default stack allows: with an array in each frame, without any access,
// and through two functions. The correct run sets a limit that fits.
// REPORT: more than the 1024 bytes of stack
// REPORT: cudaDeviceSetLimit(cudaLimitStackSize, 4096)
#include "program.h"

__host__ __device__ __noinline__ unsigned fold(const unsigned* weight, int node) {
  if (node < 0) return 1;
  unsigned terms[8];
  for (int i = 0; i < 8; ++i) terms[i] = (*weight + node) * (i + 1);
  const unsigned above = fold(weight, node - 1);  // EXPECT kind=stack-overflow
  return above * 31 + terms[above % 8];
}

__device__ __noinline__ unsigned scramble(unsigned steps) {
  if (steps == 0) return 7;
  const unsigned rest = scramble(steps - 1);  // EXPECT kind=stack-overflow
  return rest * rest + steps;
}

__device__ __noinline__ unsigned odd(unsigned steps);
__device__ __noinline__ unsigned even(unsigned steps) {
  return steps == 0 ? 1 : 9 / (odd(steps - 1) | 1);  // MAY-REPORT
}
__device__ __noinline__ unsigned odd(unsigned steps) {
  return steps == 0 ? 0 : 7 / (even(steps - 1) | 1);  // MAY-REPORT
}

struct Choices {
  int lasts[2];
  int unused;
};

// The narrowing of `lasts` is still there when the frames are measured.
__global__ void descend(unsigned* data, int nodes, unsigned steps) {
  Choices choices{{nodes - 1, 0}, 0};
  data[1] = fold(data, choices.lasts[data[0]]);
  data[2] = scramble(steps) + even(steps);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  unsigned* data = deviceZeros<unsigned>(3);
  descend<<<1, 2>>>(data, 4, 4);
  if (fixed) check(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
  descend<<<1, 2>>>(data, 40, fixed ? 40 : ~0U);
  const unsigned zero = 0;
  failures += readBack(data + 1) != fold(&zero, 39);
  return failures != 0 ? 1 : 0;
}
