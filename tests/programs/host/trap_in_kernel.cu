// Validates its input with __trap(), which the host sees only as "unspecified launch failure".
#include <vector>

#include "program.h"

__global__ void require_sorted(const int* keys, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + 1 < n && keys[i] > keys[i + 1])
    __trap();  // EXPECT kind=trap block=1,0,0 thread=71,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 256;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  if (!fixed) h[200] = 0;
  int* keys = nullptr;
  bool ok = cudaMalloc(&keys, n * sizeof(int)) == cudaSuccess;
  ok &= cudaMemcpy(keys, h.data(), n * sizeof(int), cudaMemcpyHostToDevice) == cudaSuccess;
  require_sorted<<<2, 128>>>(keys, n);
  ok &= cudaDeviceSynchronize() == cudaSuccess;
  ok &= cudaFree(keys) == cudaSuccess;
  return fixed && !ok ? 1 : 0;
}
