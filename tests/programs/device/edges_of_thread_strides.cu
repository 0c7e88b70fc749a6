// Loops that step by the size of a block or a grid. Their first test takes the loop's limit for a
// thread's last index, and the exact one decides only where that fails.
#include <cstdlib>

#include "program.h"

__global__ void addOne(int* const* table, const int* end) {
  int* data = table[0];
  const int stop = *end;
#pragma unroll 1
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < stop; i += gridDim.x * blockDim.x)
    data[i] += 1;  // EXPECT kind=out-of-bounds access=read block=1,0,0 thread=0,0,0 count=1
}

// The limit lies past the buffer, and no thread comes that far.
__global__ void everyFourth(int* const* table, const int* end) {
  int* data = table[0];
  const int stop = *end;
#pragma unroll 1
  for (int i = threadIdx.x * 4; i < stop; i += blockDim.x * 4) data[i] += 1;
}

__global__ void backwards(int* const* table, const int* end, int last) {
  int* data = table[0];
  const int stop = *end;
#pragma unroll 1
  for (int i = threadIdx.x; i < stop; i += blockDim.x)
    data[last - i] += 1;  // EXPECT kind=out-of-bounds access=read allocation.offset=-4 count=1
}

// A thread that begins at the limit or past it still has its one round.
__global__ void atLeastOnce(int* const* table, const int* end, int first) {
  int* data = table[0];
  const int stop = *end;
  int i = first + threadIdx.x;
#pragma unroll 1
  do {
    data[i] += 1;  // EXPECT kind=out-of-bounds access=read thread=3,0,0 count=1
    i += blockDim.x;
  } while (i < stop);
}

int main(int argc, char** argv) {
  const int bug = isFixed(argc, argv) ? 0 : 1;
  const int n = 101;
  int* data = deviceZeros<int>(n);
  int* const* table = deviceValue(data);
  addOne<<<4, 5>>>(table, deviceValue(n - 1));
  addOne<<<2, n>>>(table, deviceValue(n + bug));
  everyFourth<<<1, 8>>>(table, deviceValue(n + 3));
  backwards<<<1, 8>>>(table, deviceValue(n + bug), n - 1);
  atLeastOnce<<<1, 4>>>(table, deviceValue(8), n - 4 + bug);
  if (readBack(data) != 4 || readBack(data + n - 1) != 4) std::abort();
  return bug == 0 && failures != 0 ? 1 : 0;
}
