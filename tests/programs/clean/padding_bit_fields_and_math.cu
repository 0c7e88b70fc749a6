// Copies structs with their padding, sets bit-fields in fresh memory, swaps a last byte in a
// helper, and reduces huge angles. None of it uses a byte that nothing wrote, or that is not its
// own.
// OPTIONS: uninit=1
#include <cmath>
#include <cstdint>

#include "program.h"

struct Padded {
  char tag;
  double value;
};

struct Flags {
  unsigned low : 3, high : 7;
};

__global__ void produce(Padded* items, Flags* flags, int bits) {
  items[threadIdx.x].tag = 'a';
  items[threadIdx.x].value = sinf(1e20F * (threadIdx.x + 1)) + cos(1e200 * (threadIdx.x + 1));
  flags[threadIdx.x].high = bits;
}

__global__ void copy(Padded* to, const Padded* from) { to[threadIdx.x] = from[threadIdx.x]; }

__device__ __noinline__ unsigned swapWord(unsigned* word, unsigned before, unsigned after) {
  return atomicCAS(word, before, after);
}

__global__ void setByte(uint8_t* bytes, int index) {
  const auto address = reinterpret_cast<uintptr_t>(bytes + index);
  auto* word = reinterpret_cast<unsigned*>(address & ~uintptr_t{3});
  const unsigned before = *word;
  swapWord(word, before, before | 9U << address % 4 * 8);
}

int main() {
  Padded *items, *copies;
  Flags* flags;
  check(cudaMalloc(&items, 32 * sizeof(Padded)));
  check(cudaMalloc(&copies, 32 * sizeof(Padded)));
  check(cudaMalloc(&flags, 32 * sizeof(Flags)));
  uint8_t* bytes = deviceZeros<uint8_t>(6);
  produce<<<1, 32>>>(items, flags, 100);
  copy<<<1, 32>>>(copies, items);
  setByte<<<1, 1>>>(bytes, 5);
  failures += std::fabs(readBack(copies).value - (std::sin(1e20F) + std::cos(1e200))) > 1e-5;
  failures += readBack(flags).high != 100 || readBack(bytes + 5) != 9;
  return failures != 0;
}
