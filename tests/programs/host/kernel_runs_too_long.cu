// Waits in a kernel for a flag that nobody sets, until its own limit of a few seconds runs out.
// OPTIONS: hang_s=1

#include "program.h"

__global__ void wait_for(const volatile int* flag, long long limit) {
  for (long long start = clock64(); !*flag && clock64() - start < limit;) {
  }
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* flag = nullptr;
  bool ok = cudaMalloc(&flag, sizeof(int)) == cudaSuccess;
  ok &= cudaMemset(flag, fixed, sizeof(int)) == cudaSuccess;
  wait_for<<<1, 1>>>(flag, 6000000000LL);  // EXPECT kind=hang at=launch
  ok &= cudaDeviceSynchronize() == cudaSuccess;
  ok &= cudaFree(flag) == cudaSuccess;
  return fixed && !ok ? 1 : 0;
}
