// Hands a stream-ordered buffer to a consumer stream but frees it on the idle producer stream, so
// it is released while the consumer has yet to read it.
#include <vector>

#include "program.h"

__global__ void slow_unpack(const int* packed, int* out, long long busy_cycles) {
  const long long start = clock64();
  while (clock64() - start < busy_cycles) {
  }
  __syncthreads();
  const int value = packed[threadIdx.x];
  out[threadIdx.x] = value + 1;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 256;
  std::vector<int> in(n), out(n);
  for (int i = 0; i < n; ++i) in[i] = 7 * i;

  cudaStream_t producer, consumer;
  int *d_packed, *d_out;
  check(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
  check(cudaMalloc(&d_out, n * sizeof(int)));
  check(cudaMallocAsync(&d_packed, n * sizeof(int), producer));
  check(cudaMemcpyAsync(d_packed, in.data(), n * sizeof(int), cudaMemcpyHostToDevice, producer));
  check(cudaStreamSynchronize(producer));

  slow_unpack<<<1, n, 0, consumer>>>(d_packed, d_out, 400000000LL);  // EXPECT kind=use-after-free at=launch
  check(cudaGetLastError());
  check(cudaFreeAsync(d_packed, fixed ? consumer : producer));
  check(cudaStreamSynchronize(producer));
  check(cudaStreamSynchronize(consumer));

  check(cudaMemcpy(out.data(), d_out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += out[i] != in[i] + 1;
  check(cudaFree(d_out));
  check(cudaStreamDestroy(producer));
  check(cudaStreamDestroy(consumer));
  return fixed && failures ? 1 : 0;
}
