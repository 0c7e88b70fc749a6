// Grows an array inside a reserved address range, but does not map the second chunk that its last
// element needs.
// FLAGS: -lcuda
// GPU-ONLY: calls the driver API
#include <cuda.h>
#include <vector>

#include "program.h"

static void check(CUresult r) { failures += r != CUDA_SUCCESS; }

__global__ void iota(int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = i;  // EXPECT kind=out-of-bounds access=write space=global size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  check(cudaSetDevice(0));
  CUmemAllocationProp prop = {};
  prop.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  prop.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  prop.location.id = 0;
  size_t chunk = 0;
  check(cuMemGetAllocationGranularity(&chunk, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  const int n = chunk / sizeof(int) + 1, chunks = fixed ? 2 : 1;
  CUdeviceptr base = 0;
  check(cuMemAddressReserve(&base, 4 * chunk, 0, 0, 0));
  CUmemGenericAllocationHandle handles[2] = {};
  for (int c = 0; c < chunks; ++c) {
    check(cuMemCreate(&handles[c], chunk, &prop, 0));
    check(cuMemMap(base + c * chunk, chunk, 0, handles[c], 0));
  }
  CUmemAccessDesc access = {prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(cuMemSetAccess(base, chunks * chunk, &access, 1));
  iota<<<(n + 255) / 256, 256>>>(reinterpret_cast<int*>(base), n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  if (fixed) {
    std::vector<int> h(n);
    check(cuMemcpyDtoH(h.data(), base, n * sizeof(int)));
    for (int i = 0; i < n; ++i) failures += h[i] != i;
  }
  for (int c = 0; c < chunks; ++c) {
    check(cuMemUnmap(base + c * chunk, chunk));
    check(cuMemRelease(handles[c]));
  }
  check(cuMemAddressFree(base, 4 * chunk));
  return fixed && failures ? 1 : 0;
}
