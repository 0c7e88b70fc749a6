// Passes a shared array to a function in another file, from a kernel that allows it few registers.
// FLAGS: -fgpu-rdc %S/inputs/sum.cu
// MAY-REPORT-IN: sum.cu
// REPORT: sum.cu:4
// REPORT: 128-byte variable 'tile'
#include "program.h"

__device__ int sum(const int* values, int count);

__global__ void __launch_bounds__(1024, 2) total(int* out, int count) {
  __shared__ int tile[32];
  if (threadIdx.x < 32) tile[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) *out = sum(tile, count);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(1);
  total<<<1, 1024>>>(out, fixed ? 32 : 33);
  failures += readBack(out) != 32;
  return fixed && failures != 0 ? 1 : 0;
}
