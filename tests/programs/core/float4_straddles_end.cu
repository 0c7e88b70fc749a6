// Sums floats four at a time, but the buffer is not padded, so the last float4 starts inside it and
// ends outside.
#include <vector>

#include "program.h"

__global__ void sum_quads(const float4* in, float* out, int quads) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= quads) return;
  float4 v = in[i];  // EXPECT kind=out-of-bounds access=read space=global block=1,0,0 thread=122,0,0
  out[i] = v.x + v.y + v.z + v.w;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1002, quads = (n + 3) / 4, capacity = fixed ? 4 * quads : n;
  std::vector<float> h(capacity, 0.0f), sums(quads);
  for (int i = 0; i < n; ++i) h[i] = 1.0f;
  float *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, capacity * sizeof(float)));
  check(cudaMalloc(&out, quads * sizeof(float)));
  check(cudaMemcpy(in, h.data(), capacity * sizeof(float), cudaMemcpyHostToDevice));
  sum_quads<<<2, 128>>>(reinterpret_cast<const float4*>(in), out, quads);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(sums.data(), out, quads * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < quads; ++i) failures += sums[i] != (i == quads - 1 ? 2.0f : 4.0f);
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
