// Writes one int past the end of memory from each of the runtime API's allocators.
#include <cstdlib>

#include "inputs/fill.h"
#include "program.h"

int main(int argc, char** argv) {
  const int extra = isFixed(argc, argv) ? 0 : 1;
  const int n = 100, bytes = n * sizeof(int);
  int *managed, *pinned, *pitched, *async, *pooled;
  int* registered = static_cast<int*>(std::malloc(2 * bytes));
  size_t pitch = 0;
  cudaPitchedPtr volume{};
  cudaMemPool_t pool;
  check(cudaMallocManaged(&managed, bytes));
  check(cudaMallocHost(&pinned, bytes));
  check(cudaHostRegister(registered, bytes, cudaHostRegisterMapped));
  check(cudaMallocPitch(&pitched, &pitch, bytes, 3));
  check(cudaMalloc3D(&volume, make_cudaExtent(bytes, 3, 2)));
  check(cudaMallocAsync(&async, bytes, 0));
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMallocFromPoolAsync(&pooled, bytes, pool, 0));
  const int plane = 3 * pitch / sizeof(int), box = 6 * volume.pitch / sizeof(int);
  int* cells = static_cast<int*>(volume.ptr);

  fill<0><<<1, 32>>>(managed, n + extra);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaMallocManaged allocation.size=400
  fill<1><<<1, 32>>>(pinned, n + extra);  // EXPECT at=launch kind=out-of-bounds allocation.size=400
  fill<2><<<1, 32>>>(registered, n + extra);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaHostRegister
  fill<3><<<1, 32>>>(pitched, plane + extra);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaMallocPitch
  fill<4><<<1, 32>>>(cells, box + extra);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaMalloc3D
  fill<5><<<1, 32>>>(async, n + extra);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaMallocAsync
  fill<6><<<1, 32>>>(pooled, n + extra);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaMallocFromPoolAsync
  check(cudaDeviceSynchronize());
  failures += managed[n - 1] != n - 1 || pinned[n - 1] != n - 1 || registered[n - 1] != n - 1;

  check(cudaFree(managed));
  check(cudaFreeHost(pinned));
  check(cudaHostUnregister(registered));
  check(cudaFree(pitched));
  check(cudaFree(cells));
  check(cudaFreeAsync(async, 0));
  check(cudaFree(pooled));
  std::free(registered);
  return failures;
}
