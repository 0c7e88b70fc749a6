// Marks blocks of a pool through cudamem.h and through NVTX, and misuses them.
// REPORT: 'weights'
// REPORT: 'cache'
#include <cudamem.h>
#include <nvtx3/nvToolsExtMem.h>

#include <cstdlib>

#include "inputs/fill.h"
#include "program.h"

static void markWithNvtx(int* block, size_t sizeBytes, const char* name) {
  const nvtxMemVirtualRangeDesc_t range{sizeBytes, block};
  nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch,
                                      NVTX_MEM_TYPE_VIRTUAL_ADDRESS};
  batch.regionCount = 1;
  batch.regionDescElementSize = sizeof range;
  batch.regionDescElements = &range;
  nvtxMemRegionsRegister(nullptr, &batch);

  nvtxMemRegionNameDesc_t label{NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {block}};
  label.name.ascii = name;
  const nvtxMemRegionsNameBatch_t names{NVTX_EXT_COMPATID_MEM, sizeof names, 0, 1,
                                        sizeof label,          &label};
  nvtxMemRegionsName(nullptr, &names);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* pool = nullptr;
  check(cudaMalloc(&pool, 1 << 20));
  int *weights = pool, *cache = pool + 256, *scratch = pool + 512;
  cudamem_pool_alloc_named(weights, 400, "weights");
  markWithNvtx(cache, 400, "cache");
  cudamem_pool_alloc(scratch, 400);

  fill<0><<<1, 32>>>(weights, fixed ? 100 : 101);  // EXPECT at=launch kind=out-of-bounds allocation.size=400
  fill<1><<<1, 32>>>(cache, fixed ? 100 : 101);  // EXPECT at=launch kind=out-of-bounds allocation.size=400
  fill<2><<<1, 32>>>(scratch, 100);
  cudamem_pool_free(scratch);
  if (fixed) cudamem_pool_alloc(scratch, 800);
  fill<3><<<1, 32>>>(scratch, 200);  // EXPECT at=launch kind=use-after-free
  cudamem_pool_free(scratch);  // EXPECT kind=double-free
  check(cudaMemset(pool, 0, 1 << 20));

  const unsigned long long faults = cudamem_fault_count();
  if (faults != (fixed ? 0 : 203) || cudamem_finding_count() != (fixed ? 0 : 4)) std::abort();
  check(cudaFree(pool));
  return failures;
}
