// Overruns and misaligns each kind of variable, also after its address has been through memory.
// REPORT: launched as constantIndex<4><<<1, 1>>> at main
// REPORT: 'second'
// REPORT: 'digits'
// REPORT: 'weights'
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

__global__ void sharedThroughTable(int* out, int which, int last) {
  __shared__ int first[16];
  __shared__ int second[16];
  int* volatile buffers[2];
  buffers[0] = first;
  buffers[1] = second;
  buffers[which][last] = 1;  // EXPECT kind=out-of-bounds access=write space=shared allocation.size=64
  *out += buffers[which][15];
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
  localThroughStruct<<<1, 1>>>(out, fixed ? 6 : 7);
  sharedThroughTable<<<1, 1>>>(out, 1, fixed ? 15 : 16);
  (fixed ? constantIndex<3> : constantIndex<4>)<<<1, 1>>>(out);
  byValueArray<<<1, 1>>>({{0, 0, 0, 0, 100}}, out, fixed ? 4 : 5);
  writeConstant<<<1, 1>>>(!fixed);
  misaligned<<<1, 1>>>(out, fixed ? 4 : 2);
  failures += readBack(out) != 5 + 1 + 9 + 100;
  return fixed && failures != 0 ? 1 : 0;
}
