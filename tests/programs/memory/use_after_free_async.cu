// Passes data between two kernels in a stream-ordered buffer, but queues cudaFreeAsync ahead of the
// second kernel.
#include <vector>

#include "program.h"

__global__ void produce(int* scratch, long long delay) {
  for (long long start = clock64(); clock64() - start < delay;) {
  }  // still running when the free is queued
  scratch[threadIdx.x] = 3 * threadIdx.x;
}

__global__ void consume(const int* scratch, int* out) {
  int v = scratch[threadIdx.x];  // EXPECT kind=use-after-free access=read size=4
  out[threadIdx.x] = v + 1;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 256;
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  int *scratch = nullptr, *out = nullptr;
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMallocAsync(&scratch, n * sizeof(int), stream));
  produce<<<1, n, 0, stream>>>(scratch, 40000000);
  if (!fixed) check(cudaFreeAsync(scratch, stream));
  consume<<<1, n, 0, stream>>>(scratch, out);
  if (fixed) check(cudaFreeAsync(scratch, stream));
  check(cudaGetLastError());
  check(cudaStreamSynchronize(stream));
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 3 * i + 1;
  check(cudaFree(out));
  check(cudaStreamDestroy(stream));
  return fixed && failures ? 1 : 0;
}
