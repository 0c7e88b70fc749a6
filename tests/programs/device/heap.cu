// Misuses the device heap in each way, within one kernel and across two.
#include <cstdlib>

#include "program.h"

__global__ void create(int** slot, int count) { *slot = new int[count]; }

__global__ void overflow(int* const* slot, int last) {
  (*slot)[last] = 3;  // EXPECT kind=out-of-bounds access=write allocation.size=40 allocation.api=malloc
}

__global__ void useAfterDelete(int* const* slot, int* out, bool deletesEarly) {
  int* values = *slot;
  *out += values[9];
  if (deletesEarly) delete[] values;
  *out += *static_cast<volatile int*>(values + 9);  // EXPECT kind=use-after-free access=read
}

__global__ void destroy(int* const* slot) {
  delete[] *slot;  // EXPECT kind=double-free
}

__global__ void freeAt(int* const* slot, int offset) {
  free(*slot + offset);  // EXPECT kind=invalid-free
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int** slot = deviceZeros<int*>(1);
  int* out = deviceZeros<int>(1);
  create<<<1, 1>>>(slot, 10);
  overflow<<<1, 1>>>(slot, fixed ? 9 : 10);
  useAfterDelete<<<1, 1>>>(slot, out, !fixed);
  destroy<<<1, 1>>>(slot);
  create<<<1, 1>>>(slot, 10);
  freeAt<<<1, 1>>>(slot, fixed ? 0 : 2);
  failures += readBack(out) != 6;
  return fixed && failures != 0 ? 1 : 0;
}
