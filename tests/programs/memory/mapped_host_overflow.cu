// Writes one result per block into mapped host memory, but sizes that buffer with a division that
// rounds down.

#include "program.h"

__global__ void count_per_block(int* counts, int n) {
  int active = __syncthreads_count(blockIdx.x * blockDim.x + threadIdx.x < n);
  if (threadIdx.x == 0)
    counts[blockIdx.x] = active;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=39,0,0 thread=0,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 5000, blocks = (n + 127) / 128, capacity = fixed ? blocks : n / 128;
  int *host = nullptr, *mapped = nullptr;
  check(cudaHostAlloc(&host, capacity * sizeof(int), cudaHostAllocMapped));
  check(cudaHostGetDevicePointer(&mapped, host, 0));
  count_per_block<<<blocks, 128>>>(mapped, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  int total = 0;
  for (int b = 0; !failures && b < capacity; ++b) total += host[b];
  failures += total != n;
  check(cudaFreeHost(host));
  return fixed && failures ? 1 : 0;
}
