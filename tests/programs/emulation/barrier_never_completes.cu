// Half a warp waits in a shuffle for the other half, which waits at the barrier.
// CPU-ONLY: a GPU may hang
// REPORT: this warp shfl can never complete
#include "../program.h"

__global__ void sumHalf(int* out, unsigned mask) {
  int value = threadIdx.x;
  if (threadIdx.x < 16)
    value += __shfl_xor_sync(mask, value, 1);  // EXPECT kind=hang thread=0,0,0
  __syncthreads();
  out[threadIdx.x] = value;
}

int main(int argc, char** argv) {
  int* out = nullptr;
  check(cudaMalloc(&out, 32 * sizeof(int)));
  sumHalf<<<1, 32>>>(out, isFixed(argc, argv) ? 0xffff : 0xffffffff);
  check(cudaDeviceSynchronize());
  return failures != 0;
}
