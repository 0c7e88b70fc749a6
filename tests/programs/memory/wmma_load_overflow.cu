// Multiplies a 24x16 matrix by a 16x16 one on tensor cores, but does not pad it to 32 rows for the
// second tile.
// GPU-ONLY: uses tensor cores
#include <cuda_fp16.h>
#include <mma.h>
#include <vector>

#include "program.h"

using namespace nvcuda;

__global__ void multiply(const half* a, const half* b, float* c, unsigned ld) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> fa;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> fb;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> fc;
  wmma::fill_fragment(fc, 0.0f);
  wmma::load_matrix_sync(fa, a + blockIdx.x * 16 * ld, ld);  // EXPECT kind=out-of-bounds access=read space=global
  wmma::load_matrix_sync(fb, b, ld);
  wmma::mma_sync(fc, fa, fb, fc);
  wmma::store_matrix_sync(c + blockIdx.x * 16 * ld, fc, ld, wmma::mem_row_major);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int a_rows = fixed ? 32 : 24;
  std::vector<half> ones(32 * 16, __float2half(1.0f));
  half *a = nullptr, *b = nullptr;
  float* c = nullptr;
  check(cudaMalloc(&a, a_rows * 16 * sizeof(half)));
  check(cudaMalloc(&b, 16 * 16 * sizeof(half)));
  check(cudaMalloc(&c, 32 * 16 * sizeof(float)));
  check(cudaMemcpy(a, ones.data(), a_rows * 16 * sizeof(half), cudaMemcpyHostToDevice));
  check(cudaMemcpy(b, ones.data(), 16 * 16 * sizeof(half), cudaMemcpyHostToDevice));
  multiply<<<2, 32>>>(a, b, c, 16);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<float> h(32 * 16);
  check(cudaMemcpy(h.data(), c, h.size() * sizeof(float), cudaMemcpyDeviceToHost));
  for (float v : h) failures += v != 16.0f;
  check(cudaFree(a));
  check(cudaFree(b));
  check(cudaFree(c));
  return fixed && failures ? 1 : 0;
}
