// A template's name begins with its return type, which the pattern does not spell.
// OPTIONS: kernels='^solver::'
#include "program.h"

namespace solver {
template <class T>
__global__ void step(T* out, int index) {
  out[index] = 1;  // EXPECT kind=out-of-bounds
}
}  // namespace solver

int main(int argc, char** argv) {
  solver::step<<<1, 1>>>(deviceZeros<float>(4), isFixed(argc, argv) ? 3 : 4);
  check(cudaDeviceSynchronize());
  return failures;
}
