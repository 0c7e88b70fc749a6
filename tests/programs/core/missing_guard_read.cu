// Doubles an array into a padded output, but without the i < n guard the spare threads read past
// the input.
#include <vector>

#include "program.h"

__global__ void double_padded(const float* in, float* out, int n, bool guard) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = 0.0f;
  if (!guard || i < n)
    v = in[i];  // EXPECT kind=out-of-bounds access=read space=global size=4
  out[i] = 2.0f * v;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 900, blocks = (n + 255) / 256, padded = blocks * 256;
  std::vector<float> h(padded);
  for (int i = 0; i < n; ++i) h[i] = i;
  float *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(float)));
  check(cudaMalloc(&out, padded * sizeof(float)));
  check(cudaMemcpy(in, h.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  double_padded<<<blocks, 256>>>(in, out, n, fixed);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, padded * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < padded; ++i) failures += h[i] != (i < n ? 2.0f * i : 0.0f);
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
