// Carves dynamic shared memory and a workspace into parts, and runs from each part into the next.
// REPORT: allocated by cudamem_narrow at
// REPORT: 0 bytes past the end of a 124-byte buffer: element 31 of 31
#include <cudamem.h>

#include "program.h"

__global__ void carveShared(int count, int* out) {
  extern __shared__ __align__(8) char block[];
  int* values = static_cast<int*>(cudamem_narrow(block, count * sizeof(int)));
  int* flags = static_cast<int*>(cudamem_narrow(block + 128, 128));
  __shared__ int fixed[64];
  int* half = static_cast<int*>(cudamem_narrow(fixed + 16, 128));
  half[threadIdx.x + 32 - count] = 0;  // EXPECT kind=out-of-bounds space=shared allocation.size=128
  flags[threadIdx.x] = 1;
  values[threadIdx.x] = 2;  // EXPECT kind=out-of-bounds space=shared allocation.size=124
  __syncthreads();
  out[threadIdx.x] =
      flags[31 - threadIdx.x] + values[threadIdx.x / 2] + fixed[47 - threadIdx.x / 2];
}

__device__ __noinline__ void put(int* part, int index) {
  part[index] = 3;  // EXPECT kind=out-of-bounds space=global allocation.size=32
}

__global__ void carveGlobal(int* work, int** table, const int* beyond) {
  const int over = *beyond;
  int* row = static_cast<int*>(cudamem_narrow(work + 8 * threadIdx.x, 32));
  row[-over] = 1;  // EXPECT kind=out-of-bounds allocation.offset=-4
  put(row, 7 + over);
  int* wider = static_cast<int*>(cudamem_narrow(row + 4, 1024));
  wider[3 + over] = 4;  // EXPECT kind=out-of-bounds allocation.size=16
  int* last = static_cast<int*>(cudamem_narrow(*table + 60, 1024));
  last[3 + over] = 5;  // EXPECT kind=out-of-bounds allocation.size=16
  int* none = static_cast<int*>(cudamem_narrow(work + 40, 4 - 4 * over));
  *none = 6;  // EXPECT kind=out-of-bounds allocation.size=0
}

__global__ void shrink(int* work, const int* steps) {
  int* rest = work;
  for (int step = 0; step < *steps; ++step) {
    rest = static_cast<int*>(cudamem_narrow(rest + 1, 16));
    *rest = step;  // EXPECT kind=out-of-bounds
  }
}

int main(int argc, char** argv) {
  const int over = isFixed(argc, argv) ? 0 : 1;
  int* work = deviceZeros<int>(64);
  carveShared<<<1, 32, 256>>>(32 - over, work);
  failures += readBack(work + 5) != 3;
  carveGlobal<<<1, 2>>>(work, deviceValue(work), deviceValue(over));
  failures += readBack(work + 15) != 4 || readBack(work + 63) != 5;
  shrink<<<1, 1>>>(work, deviceValue(4 + over));
  failures += readBack(work + 4) != 3 || cudamem_narrow(work, 0) != work;
  return failures != 0 ? 1 : 0;
}
