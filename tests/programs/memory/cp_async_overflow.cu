// Stages tiles into shared memory with asynchronous copies, but copies one 16-byte element too many
// from the input.
// REQUIRES: sm_80
#include <cuda_pipeline.h>
#include <vector>

#include "program.h"

__global__ void sum_quads(const int4* in, int* out, int count) {
  __shared__ int4 tile[64];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  if (i >= count) return;
  __pipeline_memcpy_async(&tile[t], &in[i], sizeof(int4));  // EXPECT kind=out-of-bounds access=read space=global size=16 block=1,0,0 thread=36,0,0
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[i] = tile[t].x + tile[t].y + tile[t].z + tile[t].w;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 100;
  std::vector<int> h(4 * n);
  for (int i = 0; i < 4 * n; ++i) h[i] = i;
  int4* in = nullptr;
  int* out = nullptr;
  check(cudaMalloc(&in, n * sizeof(int4)));
  check(cudaMalloc(&out, 128 * sizeof(int)));
  check(cudaMemcpy(in, h.data(), n * sizeof(int4), cudaMemcpyHostToDevice));
  sum_quads<<<2, 64>>>(in, out, fixed ? n : n + 1);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 16 * i + 6;
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
