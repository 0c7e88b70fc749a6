// Carves two tensors out of one allocation, and fills the first with the second one's length.
#include <vector>
#if __has_include(<cudamem.h>)
#include <cudamem.h>

#include "program.h"
#else
static void cudamem_pool_alloc(const void*, size_t) {}
static void cudamem_pool_free(const void*) {}
#endif

__global__ void fill(int* out, int n, int value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = value;  // EXPECT kind=out-of-bounds access=write space=global size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int small = 100, large = 300;
  int* pool = nullptr;
  bool ok = cudaMalloc(&pool, 1 << 20) == cudaSuccess;
  int *bias = pool, *weights = pool + 128;
  cudamem_pool_alloc(bias, small * sizeof(int));
  cudamem_pool_alloc(weights, large * sizeof(int));
  fill<<<3, 128>>>(weights, large, 2);
  fill<<<3, 128>>>(bias, fixed ? small : large, 1);
  std::vector<int> h(large);
  ok &= cudaMemcpy(h.data(), weights, large * sizeof(int), cudaMemcpyDeviceToHost) == cudaSuccess;
  for (int v : h) ok &= v == 2;
  cudamem_pool_free(bias);
  cudamem_pool_free(weights);
  ok &= cudaFree(pool) == cudaSuccess;
  return fixed && !ok ? 1 : 0;
}
