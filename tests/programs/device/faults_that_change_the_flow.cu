// A skipped read gives zero, and the zero makes a loop endless or an assertion fail. The fault
// must be reported all the same.
// REPORT: threads were stopped
// REPORT: assertion `size > 0` failed
#undef NDEBUG
#include <cassert>

#include "program.h"

__global__ void stepTo100(const int* steps, const int* index, int* out) {
  const int step = steps[*index];  // EXPECT kind=out-of-bounds access=read
  // With optimisation the thread is stopped. Without, its only fault is recorded at once.
  for (int i = 0, rounds = 0; i < 100 && rounds < (1 << 21); i += step, ++rounds) *out = i;
}

__global__ void followChain(const int* next, const int* start, int* out) {
  int at = *start;
  for (int offset = at; at != 5; at = next[offset]) ++*out;  // EXPECT kind=out-of-bounds access=read
}

__global__ void requireSize(const int* sizes, const int* index) {
  const int size = sizes[*index];  // EXPECT kind=out-of-bounds access=read
  assert(size > 0);                // EXPECT kind=trap
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int* five = deviceValue(5);
  const int* index = deviceValue(fixed ? 0 : 1);
  int* out = deviceZeros<int>(1);
  stepTo100<<<1, 1>>>(five, index, out);
  followChain<<<1, 1>>>(five, index, out);
  requireSize<<<1, 1>>>(five, index);
  failures += readBack(out) != 96;
  return fixed && failures != 0 ? 1 : 0;
}
