// Takes forward differences in a grid-stride loop, but one thread's last iteration reads one
// element too far.
#include <vector>

#include "program.h"

__global__ void forward_difference(const int* in, int* out, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    int here = in[i];
    int next = in[i + 1];  // EXPECT kind=out-of-bounds access=read space=global block=2,0,0 thread=15,0,0
    out[i] = next - here;
  }
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 10000;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i * i;
  int *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMemcpy(in, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  forward_difference<<<4, 128>>>(in, out, fixed ? n - 1 : n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, (n - 1) * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n - 1; ++i) failures += h[i] != 2 * i + 1;
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
