// Writes one bulk copy and a run of plain stores across the seam of two adjacent virtual-memory
// mappings, which is correct because both are mapped.
// FLAGS: -lcuda
// GPU-ONLY: calls the driver API
// REQUIRES: sm_90
#include <cuda.h>
#include <vector>

#include "program.h"

static void check(CUresult r) { failures += r != CUDA_SUCCESS; }

constexpr int kCount = 128;

__global__ void bulk_store(int* dst) {
  __shared__ __align__(16) int staged[kCount];
  staged[threadIdx.x] = 3 * threadIdx.x;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  const unsigned src = __cvta_generic_to_shared(staged), bytes = sizeof staged;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(
                   __cvta_generic_to_global(dst)),
               "r"(src), "r"(bytes)
               : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

__global__ void increment(int* data) { data[threadIdx.x] += 1; }

int main() {
  check(cudaSetDevice(0));
  CUmemAllocationProp prop{};
  prop.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  prop.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t chunk = 0;
  CUdeviceptr base = 0;
  CUmemGenericAllocationHandle handles[2] = {};
  check(cuMemGetAllocationGranularity(&chunk, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  check(cuMemAddressReserve(&base, 2 * chunk, 0, 0, 0));
  for (int i = 0; i < 2; ++i) {
    check(cuMemCreate(&handles[i], chunk, &prop, 0));
    check(cuMemMap(base + i * chunk, chunk, 0, handles[i], 0));
    check(cuMemSetAccess(base + i * chunk, chunk, &access, 1));
  }
  if (failures) return 1;

  int* window = reinterpret_cast<int*>(base + chunk) - kCount / 2;
  bulk_store<<<1, kCount>>>(window);
  check(cudaGetLastError());
  increment<<<1, kCount>>>(window);
  check(cudaGetLastError());
  std::vector<int> out(kCount);
  check(cudaMemcpy(out.data(), window, kCount * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < kCount; ++i) failures += out[i] != 3 * i + 1;
  for (int i = 0; i < 2; ++i) {
    check(cuMemUnmap(base + i * chunk, chunk));
    check(cuMemRelease(handles[i]));
  }
  check(cuMemAddressFree(base, 2 * chunk));
  return failures ? 1 : 0;
}
