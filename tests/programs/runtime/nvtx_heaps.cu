// A heap's reset releases its regions. A layout heap's regions restrict nothing.
#include <nvtx3/nvToolsExtMem.h>

#include "program.h"

__global__ void fill(char* place) {
  place[threadIdx.x] = 1;  // EXPECT kind=use-after-free count=64
}

nvtxMemHeapHandle_t heapWithRegion(char* memory, uint32_t usage) {
  const nvtxMemVirtualRangeDesc_t whole{1024, memory}, region{64, memory};
  const nvtxMemHeapDesc_t heap{NVTX_EXT_COMPATID_MEM,         sizeof heap,  0,     usage,
                               NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof whole, &whole};
  const nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM,
                                            sizeof batch,
                                            NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                            nvtxMemHeapRegister(nullptr, &heap),
                                            1,
                                            sizeof region,
                                            &region};
  nvtxMemRegionsRegister(nullptr, &batch);
  return batch.heap;
}

int main(int argc, char** argv) {
  char *described = deviceZeros<char>(1024), *carved = deviceZeros<char>(1024);
  heapWithRegion(described, NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT);
  fill<<<1, 1024>>>(described);

  const nvtxMemHeapHandle_t heap = heapWithRegion(carved, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR);
  if (!isFixed(argc, argv)) nvtxMemHeapReset(nullptr, heap);
  fill<<<1, 64>>>(carved);
  nvtxMemHeapUnregister(nullptr, reinterpret_cast<nvtxMemHeapHandle_t>(carved));
  fill<<<1, 1024>>>(carved);
  check(cudaDeviceSynchronize());
  return failures;
}
