// A word whose tail is masked off may be partly unwritten. One that is wholly so is a bug.
// OPTIONS: uninit=1
#include "program.h"

__global__ void lowByte(const unsigned* words, int index, unsigned* out) {
  *out = words[index] & 0xff;  // EXPECT kind=uninitialized-read
}

int main(int argc, char** argv) {
  unsigned *words = nullptr, *out = deviceZeros<unsigned>(1);
  check(cudaMalloc(&words, 64));
  check(cudaMemset(words, 7, 9));
  lowByte<<<1, 1>>>(words, isFixed(argc, argv) ? 2 : 3, out);
  return failures + (readBack(out) != 7);
}
