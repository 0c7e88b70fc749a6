// Copies whole structs by assignment, but the source was allocated without the last struct's final
// field.
#include <cstring>
#include <vector>

#include "program.h"

struct Particle {
  double state[11];
  long long id;
};

__global__ void copy_particles(const Particle* src, Particle* dst, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    dst[i] = src[i];  // EXPECT kind=out-of-bounds access=read space=global block=1,0,0 thread=35,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 100;
  const size_t bytes = n * sizeof(Particle), src_bytes = fixed ? bytes : bytes - sizeof(long long);
  std::vector<Particle> h(n), got(n);
  for (int i = 0; i < n; ++i) h[i].state[i % 11] = 0.5 * i, h[i].id = i;
  Particle *src = nullptr, *dst = nullptr;
  check(cudaMalloc(&src, src_bytes));
  check(cudaMalloc(&dst, bytes));
  check(cudaMemcpy(src, h.data(), src_bytes, cudaMemcpyHostToDevice));
  copy_particles<<<2, 64>>>(src, dst, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(got.data(), dst, bytes, cudaMemcpyDeviceToHost));
  failures += std::memcmp(got.data(), h.data(), bytes) != 0;
  check(cudaFree(src));
  check(cudaFree(dst));
  return fixed && failures ? 1 : 0;
}
