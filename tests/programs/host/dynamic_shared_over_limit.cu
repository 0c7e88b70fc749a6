// Reverses an array through 64 KiB of dynamic shared memory, but never raises the kernel's 48 KiB
// limit.
#include <vector>

#include "program.h"

__global__ void reverse(int* data, int n) {
  extern __shared__ int tile[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) tile[i] = data[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) data[i] = tile[n - 1 - i];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 16384, bytes = n * sizeof(int);
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  int* data = nullptr;
  check(cudaMalloc(&data, bytes));
  check(cudaMemcpy(data, h.data(), bytes, cudaMemcpyHostToDevice));
  if (fixed)
    check(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  reverse<<<1, 256, bytes>>>(data, n);  // EXPECT kind=invalid-launch
  if (fixed) check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), data, bytes, cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != n - 1 - i;
  check(cudaFree(data));
  return fixed && failures ? 1 : 0;
}
