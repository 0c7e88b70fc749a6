// The hardware has no atomics for local memory.
// REPORT: atomics work only on global and shared memory
#include "program.h"

__device__ __noinline__ int count(int& tally) {
  return atomicAdd(&tally, 1);  // EXPECT kind=invalid-address access=atomic space=local count=32
}

__global__ void countAll(int* total, int* tickets, bool usesCopy) {
  __shared__ int inBlock;
  int copy = 0;
  tickets[threadIdx.x] = count(usesCopy ? copy : *total);
  count(inBlock);
}

int main(int argc, char** argv) {
  int* total = deviceZeros<int>(1);
  countAll<<<1, 32>>>(total, deviceZeros<int>(32), !isFixed(argc, argv));
  return failures + (readBack(total) != 32);
}
