// Overruns a shared variable whose address has been through memory, and misaligns each kind.
// REPORT: 'second'
#include "program.h"

__constant__ alignas(8) int weights[4];

__global__ void sharedThroughTable(int* out, int which, int last) {
  __shared__ int first[16];
  __shared__ int second[16];
  int* volatile buffers[2];
  buffers[0] = first;
  buffers[1] = second;
  buffers[which][last] = 1;  // EXPECT kind=out-of-bounds access=write space=shared allocation.size=64
  *out += buffers[which][15];
}

__global__ void misaligned(int* out, int shift) {
  __shared__ alignas(8) char tile[16];
  alignas(8) char scratch[16];
  for (int i = 0; i < 16; ++i) tile[i] = scratch[i] = 0;
  const char* inShared = tile + shift;
  const char* inLocal = scratch + shift;
  const char* inConstant = reinterpret_cast<const char*>(weights) + shift;
  *out += *reinterpret_cast<const int*>(inShared);    // EXPECT kind=misaligned space=shared
  *out += *reinterpret_cast<const int*>(inLocal);     // EXPECT kind=misaligned space=local
  *out += *reinterpret_cast<const int*>(inConstant);  // EXPECT kind=misaligned space=constant
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(1);
  sharedThroughTable<<<1, 1>>>(out, 1, fixed ? 15 : 16);
  misaligned<<<1, 1>>>(out, fixed ? 4 : 2);
  failures += readBack(out) != 1;
  return fixed && failures != 0 ? 1 : 0;
}
