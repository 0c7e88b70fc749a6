// Writes row offsets into memory from cuMemAlloc, but allocates `rows` entries for the rows + 1
// offsets.
// FLAGS: -lcuda
// GPU-ONLY: calls the driver API
#include <cuda.h>
#include <vector>

#include "program.h"

static void check(CUresult r) { failures += r != CUDA_SUCCESS; }

__global__ void row_offsets(int* offsets, int rows, int width) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r <= rows)
    offsets[r] = r * width;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=2,0,0 thread=44,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int rows = 300, width = 7, capacity = fixed ? rows + 1 : rows;
  check(cudaSetDevice(0));  // makes the primary context current for the driver calls
  CUdeviceptr offsets = 0;
  check(cuMemAlloc(&offsets, capacity * sizeof(int)));
  row_offsets<<<3, 128>>>(reinterpret_cast<int*>(offsets), rows, width);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(capacity);
  check(cuMemcpyDtoH(h.data(), offsets, capacity * sizeof(int)));
  for (int r = 0; r < capacity; ++r) failures += h[r] != r * width;
  check(cuMemFree(offsets));
  return fixed && failures ? 1 : 0;
}
