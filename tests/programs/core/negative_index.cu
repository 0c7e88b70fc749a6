// Takes backward differences, but starts at element 0, whose thread reads index -1.
#include <vector>

#include "program.h"

__global__ void backward_difference(const int* in, int* out, int first, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int previous = 0;
  if (i >= first)
    previous = in[i - 1];  // EXPECT kind=out-of-bounds access=read space=global size=4 block=0,0,0 thread=0,0,0
  out[i] = in[i] - previous;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 512;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = (i + 1) * (i + 1);
  int *out = nullptr, *in = nullptr;
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMemcpy(in, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  backward_difference<<<4, 128>>>(in, out, fixed ? 1 : 0, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 2 * i + 1;
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
