// Overflows in one override of a virtual function, which a class reaches through its second base.
// REPORT: element 32 of 32
#include <new>

#include "program.h"

struct Pair {
  int first, second;
};

struct Named {
  __device__ virtual int name() const { return 1; }
};
struct Reader {
  __device__ virtual Pair read(const int* /*values*/, Pair at) const { return at; }
};
struct Direct : Reader {
  __device__ Pair read(const int* values, Pair at) const override {
    return {values[at.first], at.second};
  }
};
struct Shifted : Named, Reader {
  int shift;
  __device__ explicit Shifted(int by) : shift(by) {}
  // nvcc gives a thunk no lines, so this must not become a part of one.
  __device__ __noinline__ Pair read(const int* values, Pair at) const override {
    return {values[at.first + shift], name()};  // EXPECT kind=out-of-bounds thread=31,0,0
  }
};

__global__ void create(Reader** readers, Shifted* room, int shift) {
  readers[0] = new (room) Direct;
  readers[1] = new (room + 1) Shifted(shift);
}

__global__ void gather(Reader* const* readers, const int* values, int* out) {
  const int i = threadIdx.x;
  const Pair got = readers[i % 2]->read(values, {i, 7});
  out[i] = got.first + got.second;
}

int main(int argc, char** argv) {
  Reader** readers = deviceZeros<Reader*>(2);
  int* out = deviceZeros<int>(32);
  create<<<1, 1>>>(readers, deviceZeros<Shifted>(2), isFixed(argc, argv) ? -1 : 1);
  gather<<<1, 32>>>(readers, deviceZeros<int>(32), out);
  failures += readBack(out + 30) != 7 || readBack(out + 31) != 1;
  return failures;
}
