// Reads static and dynamic shared memory that no thread of the block has written, in kernels whose
// every access is proved.
// OPTIONS: uninit=1
// REPORT: uninitialized read of 4 bytes in shared memory
#include "program.h"

__device__ __noinline__ int fetch(const int* tile, int index) {
  return tile[index];  // EXPECT kind=uninitialized-read space=shared thread=0,0,0
}

// An earlier block has left the same places written, and one value is the poison's.
__global__ void lastUnwritten(int missing) {
  __shared__ int tile[32];
  __shared__ int count;
  const int t = threadIdx.x;
  if (t < 32 - missing || blockIdx.x == 0) tile[t] = static_cast<int>(0xa7a7a7a7);
  if (t == 0 && missing == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, fetch(tile, 31 - t) & 1);  // EXPECT kind=uninitialized-read access=atomic
  __syncthreads();
  if (count == 7) printf("seven\n");
}

__global__ void halfFilled(int length, int beyond, float* out) {
  extern __shared__ float row[];
  const int t = threadIdx.x;
  if (t < length) row[t] = 1;
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 32; ++i) sum += row[i];  // EXPECT kind=uninitialized-read space=shared
  out[t] = sum;
  row[t + 32 + beyond] = 0;  // EXPECT kind=out-of-bounds space=shared allocation.size=256
}

struct Padded {
  int key;
  double value;
};

// Neither padding that is copied nor a value that is loaded and dropped is a read.
__global__ void readsForNothing(int length, Padded* out) {
  __shared__ Padded pairs[32];
  __shared__ int spare;
  const int t = threadIdx.x;
  pairs[t].key = t;
  pairs[t].value = t;
  if (length > 32) spare = 1;
  __syncthreads();
  out[t] = pairs[31 - t];
  out[32 + t].key = length + t > 64 ? spare : 0;
}

int main(int argc, char** argv) {
  const int wrong = isFixed(argc, argv) ? 0 : 1;
  float* out = deviceZeros<float>(32);
  lastUnwritten<<<3, 32>>>(wrong);
  halfFilled<<<1, 32, 256>>>(32 - 16 * wrong, wrong, out);
  readsForNothing<<<1, 32>>>(32, deviceZeros<Padded>(64));
  failures += readBack(out) != 32;
  return failures != 0 ? 1 : 0;
}
