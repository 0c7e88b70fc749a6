// Makes each kind of copy and set go wrong once. Every one must also fail, as it does unchecked.
// REPORT: cudaMemcpyDeviceToHost, but the destination is device memory and the source is host memory
#include <cstdlib>

#include "program.h"

__device__ int table[10];

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const size_t extra = fixed ? 0 : 1;
  const auto expect = [&](cudaError_t status) {
    if (status != (fixed ? cudaSuccess : cudaErrorInvalidValue)) std::abort();
  };
  static char host[8192];
  char *line, *gone, *image;
  size_t pitch = 0;
  cudaPitchedPtr volume{};
  check(cudaMalloc(&line, 100));
  check(cudaMalloc(&gone, 100));
  check(cudaMallocPitch(&image, &pitch, 100, 4));
  check(cudaMalloc3D(&volume, make_cudaExtent(100, 4, 2)));
  if (!fixed) check(cudaFree(gone));

  expect(cudaMemcpyAsync(host, line, 100 + extra, cudaMemcpyDeviceToHost));  // EXPECT kind=out-of-bounds access=read size=101
  expect(cudaMemsetAsync(line + 50, 0, 50 + extra));  // EXPECT kind=out-of-bounds access=write size=51
  expect(cudaMemcpy(gone, host, 100, cudaMemcpyHostToDevice));  // EXPECT kind=use-after-free access=write
  expect(cudaMemcpy2D(image, pitch, host, 100, 100, 4 + extra, cudaMemcpyHostToDevice));  // EXPECT kind=out-of-bounds access=write
  expect(cudaMemset2D(image, pitch, 0, 100, 4 + extra));  // EXPECT kind=out-of-bounds access=write
  expect(cudaMemcpyToSymbol(table, host, sizeof table, 4 * extra));  // EXPECT kind=out-of-bounds access=write allocation.size=40
  cudaMemcpy3DParms box{};
  box.srcPtr = volume;
  box.dstPtr = make_cudaPitchedPtr(host, 100, 100, 4);
  box.extent = make_cudaExtent(100, 4, 2 + extra);
  box.kind = cudaMemcpyDeviceToHost;
  expect(cudaMemcpy3D(&box));  // EXPECT kind=out-of-bounds access=read
  expect(cudaMemcpy(line, host, 100, fixed ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost));  // EXPECT kind=invalid-address
  return failures;
}
