// cudaFree does not wait for a kernel before it frees a pool's memory.
#include "program.h"

__global__ void readLate(const int* in, int* out) {
  for (const long long start = clock64(); clock64() - start < 400'000'000;) {
  }
  *out = *in;
}

int main(int argc, char** argv) {
  int *in = nullptr, *out = deviceZeros<int>(1);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMallocAsync(&in, sizeof(int), stream));
  readLate<<<1, 1, 0, stream>>>(in, out);  // EXPECT at=launch kind=use-after-free
  while (isFixed(argc, argv) && cudaStreamQuery(stream) == cudaErrorNotReady) {
  }
  check(cudaFree(in));
  return failures;
}
