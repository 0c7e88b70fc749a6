// A buffer of more than 4 GiB keeps exact bounds, as an argument and through a loaded pointer.
// LEVELS: O2
#include "program.h"

constexpr size_t kBytes = (size_t{5} << 30) + 1;

__global__ void poke(char* data, size_t index) {
  data[index] = 7;  // EXPECT kind=out-of-bounds access=write allocation.size=5368709121 allocation.offset=5368709121
}

__global__ void peek(char* const* slot, const size_t* index, int* out) {
  *out += (*slot)[*index];  // EXPECT kind=out-of-bounds access=read allocation.size=5368709121 allocation.offset=5368709121
}

int main(int argc, char** argv) {
  const size_t last = isFixed(argc, argv) ? kBytes - 1 : kBytes;
  char* data = nullptr;
  check(cudaMalloc(&data, kBytes));
  int* out = deviceZeros<int>(1);
  for (const size_t index : {size_t{1} << 32, last}) poke<<<1, 1>>>(data, index);
  peek<<<1, 1>>>(deviceValue(data), deviceValue(size_t{1} << 32), out);
  peek<<<1, 1>>>(deviceValue(data + (size_t{9} << 29)), deviceValue(last - (size_t{9} << 29)), out);
  return failures + (readBack(out) != 14);
}
