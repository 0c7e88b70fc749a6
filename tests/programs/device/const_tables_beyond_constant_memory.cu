// Reads past a const table. With the host's, the tables are three times as large as constant
// memory.
// REPORT: squares
#include "program.h"

constexpr int kLength = 24000;

extern const int onlyForTheHost[kLength] = {7};
__device__ const int squares[kLength] = {0, 1, 4, 9};
__constant__ int offset;

__global__ void lookUp(int* out, int index) {
  *out = squares[index] + offset;  // EXPECT kind=out-of-bounds access=read space=global
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(1);
  check(cudaMemcpyToSymbol(offset, onlyForTheHost, sizeof(int)));
  lookUp<<<1, 1>>>(out, fixed ? 3 : kLength);
  const int result = readBack(out);
  return fixed && (failures != 0 || result != 16) ? 1 : 0;
}
