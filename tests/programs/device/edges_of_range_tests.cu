// Puts each bug at the very edge of a test that covers many accesses. The bounds are loaded, so the
// tests are the device's own.
#include <cstdlib>

#include "program.h"

__global__ void lastIteration(int* data, const int* end) {
  const int stop = *end;
  for (int i = threadIdx.x; i < stop; i += 3) data[i] += 1;  // EXPECT kind=out-of-bounds access=read thread=1,0,0 count=1
}

__global__ void negativeStride(const int* data, const int* first, int* out) {
  int sum = 0;
  const int stop = *first;
  for (int i = 63; i >= stop; --i) sum += data[i];  // EXPECT kind=out-of-bounds allocation.offset=-4 count=1
  *out += sum;
}

// The first and the last index are good, and the one between them is not.
__global__ void wrappedIndex(const int* data, const unsigned* stride, const int* steps, int* out) {
  int sum = 0;
  const unsigned step = *stride;
  const int count = *steps;
  unsigned index = 0;
  for (int i = 0; i < count; ++i, index += step) sum += data[index];  // EXPECT kind=out-of-bounds count=1
  *out += sum;
}

// The bound is far beyond the buffer, which is no fault as long as the loop leaves in time.
__global__ void earlyExit(const int* data, const int* wanted, int* out) {
  const int key = *wanted;
  int i = 0;
  while (i < 1000 && data[i] != key) ++i;  // EXPECT kind=out-of-bounds allocation.offset=256 count=1
  *out += i;
}

// Of three neighbours under one test, the good ones are still read.
__global__ void lastNeighbour(const int* data, const int* centre, int* out) {
  const int i = *centre;
  const int left = data[i - 1];
  const int middle = data[i];
  const int right = data[i + 1];  // EXPECT kind=out-of-bounds allocation.offset=256 count=1
  *out = left + middle + right;
}

__global__ void lastThread(const int* data, const int* shift, int* out) {
  out[threadIdx.x] = data[threadIdx.x + *shift];  // EXPECT kind=out-of-bounds thread=63,0,0 count=1
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 64;
  int* data = deviceZeros<int>(n);
  int* out = deviceZeros<int>(n);
  lastIteration<<<1, 3>>>(data, deviceValue(fixed ? n : n + 1));
  negativeStride<<<1, 1>>>(data, deviceValue(fixed ? 0 : -1), out);
  wrappedIndex<<<1, 1>>>(data, deviceValue(fixed ? 1U : 1U << 31), deviceValue(3), out);
  earlyExit<<<1, 1>>>(data, deviceValue(fixed ? 1 : 0), out);
  failures += readBack(out) != n + 3;
  lastNeighbour<<<1, 1>>>(data, deviceValue(fixed ? n - 2 : n - 1), out);
  if (readBack(out) != (fixed ? 3 : 2)) std::abort();
  lastThread<<<1, n>>>(data, deviceValue(fixed ? 0 : 1), out);
  check(cudaDeviceSynchronize());
  return fixed && failures != 0 ? 1 : 0;
}
