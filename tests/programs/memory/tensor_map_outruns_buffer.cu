// Stores tiles through tensor maps that claim more rows than the buffer has: one among the
// arguments, and one in global memory. The correct run stays inside by its coordinates alone.
// GPU-ONLY: the CPU backend has no tensor copies
// REQUIRES: sm_90
// FLAGS: -lcuda
// LEVELS: O2
#include <cuda.h>

#include "program.h"

constexpr int kColumns = 32, kTileRows = 4, kRows = 6;

__global__ void store(const __grid_constant__ CUtensorMap own, const CUtensorMap* other, int row) {
  __shared__ alignas(128) int tile[kTileRows * kColumns];
  for (int& value : tile) value = 7;
  const unsigned from = __cvta_generic_to_shared(tile);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile(  // EXPECT kind=out-of-bounds access=write space=global size=128 allocation.offset=768
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&own),
      "r"(0), "r"(row), "r"(from)
      : "memory");
  asm volatile(  // EXPECT kind=out-of-bounds access=write allocation.size=768
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(other),
      "r"(0), "r"(row), "r"(from)
      : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

static CUtensorMap mapOf(int* matrix) {
  CUtensorMap map{};
  const cuuint64_t extent[] = {kColumns, 1000}, stride[] = {kColumns * sizeof(int)};
  const cuuint32_t box[] = {kColumns, kTileRows}, step[] = {1, 1};
  failures +=
      cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, extent, stride, box,
                             step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

int main(int argc, char** argv) {
  int *first = deviceZeros<int>(kRows * kColumns), *second = deviceZeros<int>(kRows * kColumns);
  const int row = kRows - kTileRows + (isFixed(argc, argv) ? 0 : 1);
  store<<<1, 1>>>(mapOf(first), deviceValue(mapOf(second)), row);
  const int last = kRows * kColumns - 1;
  return failures + (readBack(first + last) != 7) + (readBack(second + last) != 7);
}
