// What the device and the reference agree on. kernels.inc is compiled once for each.
#pragma once

#include <cstdint>

constexpr int kTileWords = 64;  // In shared, constant and __device__ memory.
constexpr int kLocalWords = 8;
// Every store writes this, so that it does not matter which thread comes last.
constexpr int kStored = 0x07070707;

struct Scalars {
  int a, b, c;   // From 1 to 12.
  int n;         // About as many as there are threads.
  int slack;     // 1 loosens some guards by one element.
  unsigned big;  // Either 0, or enough to make an index wrap.
  long far;      // Either 0, or the distance in words from `out` to another live buffer.
};

// Makes one number of whatever was loaded.
__host__ __device__ inline int digest(int value) { return value; }
__host__ __device__ inline int digest(int2 value) { return value.x + 3 * value.y; }
__host__ __device__ inline int digest(int4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }

template <class T>
__host__ __device__ inline T stored() {
  if constexpr (sizeof(T) == sizeof(int4)) {
    return {kStored, kStored, kStored, kStored};
  } else if constexpr (sizeof(T) == sizeof(int2)) {
    return {kStored, kStored};
  } else {
    return static_cast<T>(kStored);
  }
}

// The parameters of a kernel's two phases. The first writes shared memory and the second reads it.
#define PHASE_PARAMETERS                                                                     \
  In in, In in2, Table table, Out out, Out out2, Out sums, Out tile, Out dynamic, Out local, \
      Scalars s, unsigned &acc
