// Fills a stream-ordered buffer with doubles, but sizes it for floats.
#include <vector>

#include "program.h"

__global__ void halves(double* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = 0.5 * i;  // EXPECT kind=out-of-bounds access=write space=global size=8
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000;
  const size_t bytes = n * (fixed ? sizeof(double) : sizeof(float));
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  double* out = nullptr;
  check(cudaMallocAsync(&out, bytes, stream));
  halves<<<4, 256, 0, stream>>>(out, n);
  check(cudaGetLastError());
  std::vector<double> h(n);
  check(cudaMemcpyAsync(h.data(), out, bytes, cudaMemcpyDeviceToHost, stream));
  check(cudaFreeAsync(out, stream));
  check(cudaStreamSynchronize(stream));
  for (int i = 0; i < n; ++i) failures += h[i] != 0.5 * i;
  check(cudaStreamDestroy(stream));
  return fixed && failures ? 1 : 0;
}
