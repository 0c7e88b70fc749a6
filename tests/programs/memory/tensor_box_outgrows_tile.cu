// Loads a box of four rows into a tile of shared memory that has room for three.
// GPU-ONLY: the CPU backend has no tensor copies
// REQUIRES: sm_90
// FLAGS: -lcuda
// LEVELS: O2
#include <cuda.h>

#include "program.h"

constexpr int kColumns = 32, kTileRows = 3, kRows = 8;

__global__ void load(const __grid_constant__ CUtensorMap map, unsigned bytes, int* first) {
  __shared__ alignas(128) int tile[kTileRows * kColumns];
  __shared__ alignas(8) uint64_t arrived;
  const unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
  asm volatile(  // EXPECT kind=out-of-bounds access=write space=shared size=512
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
      "l"(&map), "r"(0), "r"(0), "r"(barrier)
      : "memory");
  for (unsigned isDone = 0; isDone == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; "
        "selp.u32 %0, 1, 0, p; }"
        : "=r"(isDone)
        : "r"(barrier)
        : "memory");
  }
  *first = tile[0];
}

int main(int argc, char** argv) {
  int *matrix = deviceZeros<int>(kRows * kColumns), *first = deviceValue(7);
  const unsigned boxRows = kTileRows + (isFixed(argc, argv) ? 0 : 1);
  const cuuint64_t extent[] = {kColumns, kRows}, stride[] = {kColumns * sizeof(int)};
  const cuuint32_t box[] = {kColumns, boxRows}, step[] = {1, 1};
  CUtensorMap map{};
  failures +=
      cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, extent, stride, box,
                             step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  load<<<1, 1>>>(map, boxRows * kColumns * sizeof(int), first);
  return failures + (readBack(first) != 0);
}
