// Reverses an array through dynamic shared memory, but gives the launch an element count instead of
// a byte count.
#include <vector>

#include "program.h"

__global__ void reverse(float* data, int n) {
  extern __shared__ float tile[];
  int t = threadIdx.x;
  float v = data[t];
  tile[t] = v;  // EXPECT kind=out-of-bounds access=write space=shared size=4
  __syncthreads();
  data[t] = tile[n - 1 - t];  // MAY-REPORT
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 128;
  std::vector<float> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  float* data = nullptr;
  check(cudaMalloc(&data, n * sizeof(float)));
  check(cudaMemcpy(data, h.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  reverse<<<1, n, fixed ? n * sizeof(float) : n>>>(data, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), data, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != n - 1 - i;
  check(cudaFree(data));
  return fixed && failures ? 1 : 0;
}
