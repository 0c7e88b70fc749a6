// Uploads an array in chunks and doubles it, but copies a full chunk for the shorter last one.
#include <algorithm>
#include <vector>

#include "program.h"

__global__ void twice(int* data, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] *= 2;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000, chunk = 256;
  std::vector<int> h(4 * chunk);
  for (int i = 0; i < n; ++i) h[i] = i;
  int* data = nullptr;
  check(cudaMalloc(&data, n * sizeof(int)));
  for (int at = 0; at < n; at += chunk) {
    const size_t bytes = (fixed ? std::min(chunk, n - at) : chunk) * sizeof(int);
    check(cudaMemcpy(data + at, &h[at], bytes, cudaMemcpyHostToDevice));  // EXPECT kind=out-of-bounds access=write space=global
  }
  twice<<<4, 256>>>(data, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), data, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 2 * i;
  check(cudaFree(data));
  return fixed && failures ? 1 : 0;
}
