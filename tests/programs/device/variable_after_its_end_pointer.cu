// A kernel gets the end of a variable. That must not cost the variable its bounds.
#include "program.h"

constexpr int kLength = 64;
__device__ int table[kLength];

__global__ void setLast(int* end) { end[-1] = 5; }

__global__ void addAt(int* values, int index) {
  values[index] += 1;  // EXPECT kind=out-of-bounds access=write space=global
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* values = nullptr;
  check(cudaGetSymbolAddress(reinterpret_cast<void**>(&values), table));
  setLast<<<1, 1>>>(values + kLength);
  addAt<<<1, 1>>>(values, fixed ? kLength - 1 : kLength);
  const int last = readBack(values + kLength - 1);
  return fixed && (failures != 0 || last != 6) ? 1 : 0;
}
