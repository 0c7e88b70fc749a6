// Scales an array, but hands the kernel the malloc'ed host buffer instead of its device copy.
#include <cstdlib>

#include "program.h"

__global__ void scale(const float* in, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = in[i];  // EXPECT kind=invalid-address access=read size=4
  out[i] = 3.0f * v;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1000;
  float* host = static_cast<float*>(std::malloc(n * sizeof(float)));
  if (!host) return 1;
  for (int i = 0; i < n; ++i) host[i] = i;
  float *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(float)));
  check(cudaMalloc(&out, n * sizeof(float)));
  check(cudaMemcpy(in, host, n * sizeof(float), cudaMemcpyHostToDevice));
  scale<<<4, 256>>>(fixed ? in : host, out, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(host, out, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += host[i] != 3.0f * i;
  check(cudaFree(in));
  check(cudaFree(out));
  std::free(host);
  return fixed && failures ? 1 : 0;
}
