// Overruns a buffer with each asynchronous copy and each matrix instruction.
// GPU-ONLY: the CPU backend has no tensor-core or bulk-copy instructions
// REQUIRES: sm_90
#include <cuda_fp16.h>
#include <mma.h>

#include "program.h"

// The last thread's source is shorter than its copy, and the rest is filled with zeros.
__global__ void shortSource(const int* in, int* out, int lastBytes) {
  __shared__ int4 tile[4];
  const int bytes = threadIdx.x == 3 ? lastBytes : 16;
  const unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(in + 4 * threadIdx.x), "r"(bytes) : "memory");  // EXPECT kind=out-of-bounds access=read space=global size=12 thread=3,0,0
  asm volatile("cp.async.wait_all;" ::: "memory");
  out[threadIdx.x] = tile[threadIdx.x].w + 1;
}

// The wait must end even though the faulty copy is left out.
__global__ void bulkLoad(const int* in, int* out, unsigned bytes) {
  __shared__ alignas(16) int tile[16];
  __shared__ unsigned long long arrived;
  const unsigned barrier = __cvta_generic_to_shared(&arrived);
  const unsigned to = __cvta_generic_to_shared(tile);
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to), "l"(in), "r"(bytes), "r"(barrier) : "memory");  // EXPECT kind=out-of-bounds access=read space=global size=64
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::
          "r"(barrier)
      : "memory");
  out[0] = tile[0] + 1;
}

__global__ void bulkStore(int* out, unsigned bytes) {
  __shared__ alignas(16) int tile[16];
  for (int& value : tile) value = 0;
  const unsigned from = __cvta_generic_to_shared(tile);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(out), "r"(from), "r"(bytes) : "memory");  // EXPECT kind=out-of-bounds access=write space=global size=64
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// Only the first eight lanes' addresses count.
__global__ void loadMatrix(int* out, int firstRow) {
  __shared__ int4 rows[8];
  if (threadIdx.x < 8) rows[threadIdx.x] = {1, 1, 1, 1};
  __syncwarp();
  int value = 0;
  const unsigned row = __cvta_generic_to_shared(rows + firstRow + threadIdx.x);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(value) : "r"(row) : "memory");  // EXPECT kind=out-of-bounds access=read space=shared thread=7,0,0 allocation.size=128
  if (threadIdx.x == 0) out[0] += value;
}

__global__ void storeFragment(float* out, unsigned stride) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sums;
  nvcuda::wmma::fill_fragment(sums, 1.0F);
  nvcuda::wmma::store_matrix_sync(out, sums, stride, nvcuda::wmma::mem_row_major);  // EXPECT kind=out-of-bounds access=write space=global
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* in = deviceZeros<int>(14);
  int* out = deviceZeros<int>(4);
  float* matrix = deviceZeros<float>(16 * 16);
  shortSource<<<1, 4>>>(in, out, fixed ? 8 : 12);
  bulkLoad<<<1, 1>>>(in, out, fixed ? 48 : 64);
  bulkStore<<<1, 1>>>(in, fixed ? 48 : 64);
  loadMatrix<<<1, 32>>>(out, fixed ? 0 : 1);
  storeFragment<<<1, 32>>>(matrix, fixed ? 16 : 20);
  failures += readBack(out) != 2 || readBack(out + 3) != 1 || readBack(matrix + 255) != 1.0F;
  return fixed && failures != 0 ? 1 : 0;
}
