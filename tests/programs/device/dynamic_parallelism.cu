// A kernel launches a child with one thread too many.
// GPU-ONLY: the CPU backend cannot launch kernels from kernels
// FLAGS: -fgpu-rdc -lcudadevrt -Xoffload-linker %cuda/lib64/libcudadevrt.a
#include "program.h"

__global__ void child(int* out) {
  out[threadIdx.x] = 7;  // EXPECT kind=out-of-bounds access=write thread=40,0,0
}

__global__ void parent(int* out, int threads) { child<<<1, threads>>>(out); }

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(40);
  parent<<<1, 1>>>(out, fixed ? 40 : 41);
  check(cudaDeviceSynchronize());
  failures += readBack(out + 39) != 7;
  return fixed && failures != 0 ? 1 : 0;
}
