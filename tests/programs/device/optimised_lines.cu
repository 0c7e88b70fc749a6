// Each fault is in an access that the optimiser merges with another or moves out of its loop.
// FLAG-ONLY: nvcc's optimiser has merged the lines
#include "program.h"

__global__ void mergedStores(int* evens, int* odds, int index) {
  if (threadIdx.x % 2 == 0) {
    evens[index] = 1;
  } else {
    odds[index] = 2;  // EXPECT kind=out-of-bounds access=write thread=1,0,0
  }
}

__device__ int4 filled(int value) { return {value, value, value, value}; }

// The stores of each branch become a new memset, and those two are then merged.
__global__ void mergedFills(int4* evens, int4* odds, int index) {
  if (threadIdx.x % 2 == 0) {
    evens[index] = filled(0);
  } else {
    odds[index] = filled(0);  // EXPECT kind=out-of-bounds access=write thread=1,0,0
  }
}

__device__ int either(bool takesLeft, const int* left, const int* right, int index) {
  if (takesLeft) {
    return left[index];  // EXPECT kind=out-of-bounds access=read thread=0,0,0
  }
  return right[index];
}

__global__ void mergedLoadsInCallee(const int* left, const int* right, int* out, int index) {
  out[threadIdx.x] = either(threadIdx.x == 0, left, right, index);
}

__global__ void hoistedLoad(const int* __restrict__ scale, int* __restrict__ out, int index,
                            int n) {
  for (int i = 0; i < n; ++i) {
    const int factor = scale[index];  // EXPECT kind=out-of-bounds access=read
    out[i] *= factor;
  }
}

__global__ void sunkStore(int* __restrict__ total, const int* __restrict__ in, int index, int n) {
  for (int i = 0; i < n; ++i) {
    total[index] += in[i];  // EXPECT kind=out-of-bounds access=write
  }
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int index = fixed ? 3 : 4;
  int* small = deviceZeros<int>(4);
  int* large = deviceZeros<int>(8);
  int* out = deviceZeros<int>(2);
  mergedStores<<<1, 2>>>(large, small, index);
  mergedFills<<<1, 2>>>(deviceZeros<int4>(8), deviceZeros<int4>(4), index);
  mergedLoadsInCallee<<<1, 2>>>(small, large, out, index);
  hoistedLoad<<<1, 1>>>(small, out, index, 2);
  sunkStore<<<1, 1>>>(small, out, index, 2);
  failures += readBack(small + 3) != 8;
  return fixed && failures != 0 ? 1 : 0;
}
