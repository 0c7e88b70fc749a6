// Of two kernels with the same bug, one is left unchecked, and the statistics say so.
// OPTIONS: skip_kernels=fill<1> stats=1
// UNCHECKED: the correct run launches nothing
// REPORT: 1 launch of fill<1>: it is excluded by the options
#include "inputs/fill.h"
#include "program.h"

int main(int argc, char** argv) {
  if (isFixed(argc, argv)) return 0;
  int* data = nullptr;
  check(cudaMalloc(&data, 10 * sizeof(int)));
  fill<0><<<1, 32>>>(data, 11);  // EXPECT at=launch kind=out-of-bounds
  fill<1><<<1, 32>>>(data, 11);
  return failures;
}
