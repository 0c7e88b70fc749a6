// Loads each element's successor with inline PTX ld.global, but also does so for the last element.
#include <vector>

#include "program.h"

__device__ __forceinline__ float load_next(const float* p) {
  float v;
  asm volatile("ld.global.cg.f32 %0, [%1+4];" : "=f"(v) : "l"(p));  // EXPECT kind=out-of-bounds access=read space=global size=4 block=1,0,0 thread=71,0,0
  return v;
}

__global__ void shift_left(const float* in, float* out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = load_next(in + i);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 200;
  std::vector<float> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  float *in = nullptr, *out = nullptr;
  check(cudaMalloc(&in, n * sizeof(float)));
  check(cudaMalloc(&out, n * sizeof(float)));
  check(cudaMemcpy(in, h.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  shift_left<<<2, 128>>>(in, out, fixed ? n - 1 : n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, (n - 1) * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n - 1; ++i) failures += h[i] != i + 1;
  check(cudaFree(in));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
