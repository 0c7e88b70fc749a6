// Takes its buffer as a uint64_t, as kernels behind a C binding do, and jumps into another live
// one.
#include <cstdint>

#include "program.h"

__global__ void poke(uint64_t address, const int64_t* index) {
  const uint64_t element = address + *index * sizeof(int);
  *reinterpret_cast<int*>(element) = 7;  // EXPECT kind=out-of-bounds access=write allocation.size=400
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* own = deviceZeros<int>(100);
  int* other = deviceZeros<int>(200);
  poke<<<1, 1>>>(reinterpret_cast<uint64_t>(own), deviceValue<int64_t>(fixed ? 99 : other - own));
  failures += readBack(other) != 0 || readBack(own + 99) != (fixed ? 7 : 0);
  return failures != 0;
}
