// Allocates room for a range of ids, but subtracts its ends the wrong way round, ignores the failed
// cudaMalloc and launches.
#include <vector>

#include "program.h"

__global__ void list_ids(int* ids, int first, int last) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (first + i < last) ids[i] = first + i;  // MAY-REPORT
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int first = 100, last = 164, count = fixed ? last - first : first - last;
  int* ids = nullptr;
  cudaMalloc(&ids, count * sizeof(int));  // EXPECT kind=api-error
  list_ids<<<1, 128>>>(ids, first, last);
  if (!fixed) {
    cudaDeviceSynchronize();
    return 0;
  }
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(count);
  check(cudaMemcpy(h.data(), ids, count * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < count; ++i) failures += h[i] != first + i;
  check(cudaFree(ids));
  return failures ? 1 : 0;
}
