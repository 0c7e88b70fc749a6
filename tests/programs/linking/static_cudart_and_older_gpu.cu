// Overflows in a program with the static cudart, and with code for a second GPU.
// FLAGS: --offload-arch=sm_75 -lcudart_static
// LEVELS: O2
#include "program.h"

__global__ void fill(int* out) {
  out[threadIdx.x] = threadIdx.x;  // EXPECT kind=out-of-bounds thread=4,0,0 allocation.size=16
}

int main(int argc, char** argv) {
  int* out = nullptr;
  check(cudaMalloc(&out, 4 * sizeof(int)));
  fill<<<1, isFixed(argc, argv) ? 4 : 5>>>(out);
  int last = 0;
  check(cudaMemcpy(&last, out + 3, sizeof last, cudaMemcpyDeviceToHost));
  return failures != 0 || last != 3;
}
