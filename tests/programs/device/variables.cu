// Overruns local, by-value and constant variables, also after an address has been through memory.
// REPORT: launched as constantIndex<4><<<1, 1>>> at main
// REPORT: 'digits'
// REPORT: 'weights'
// FLAG-ONLY: nvcc merges a function's locals, and drops writes that cannot work
// REPORT: cannot write to constant memory
#include "program.h"

__constant__ alignas(8) int weights[4];

struct View {
  int* data;
  __device__ int& operator[](int index) const { return data[index]; }
};

__device__ __noinline__ void fill(const View& view, int count) {
  for (int i = 0; i < count; ++i) view[i] = i;  // EXPECT kind=out-of-bounds access=write space=local allocation.size=24
}

__global__ void localThroughStruct(int* out, int count) {
  int digits[6];
  fill({digits}, count);
  *out += digits[5];
}

// Once the loop is unrolled the index is a constant, and the optimiser would drop the access.
template <int kLast>
__global__ void constantIndex(int* out) {
  int squares[4];
  for (int i = 0; i <= kLast; ++i) squares[i] = i * i;  // EXPECT kind=out-of-bounds access=write space=local
  *out += squares[3];
}

struct Table {
  int values[5];
};

__global__ void byValueArray(Table table, int* out, int index) {
  *out += table.values[index];  // EXPECT kind=out-of-bounds access=read allocation.size=20
}

__global__ void writeConstant(bool writes) {
  if (writes) weights[threadIdx.x] = 1;  // EXPECT kind=out-of-bounds access=write space=constant
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(1);
  localThroughStruct<<<1, 1>>>(out, fixed ? 6 : 7);
  (fixed ? constantIndex<3> : constantIndex<4>)<<<1, 1>>>(out);
  byValueArray<<<1, 1>>>({{0, 0, 0, 0, 100}}, out, fixed ? 4 : 5);
  writeConstant<<<1, 1>>>(!fixed);
  failures += readBack(out) != 5 + 9 + 100;
  return fixed && failures != 0 ? 1 : 0;
}
