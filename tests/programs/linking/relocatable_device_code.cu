// Overflows in a function of another object, which only the link step joins to the kernel.
// BEFORE: -fsanitize-cudamem -fgpu-rdc -c %S/inputs/store.cu -o %t.o
// FLAGS: -fgpu-rdc %t.o
// REPORT: store.cu:2
// REPORT: element 4 of 4
#include "program.h"

__device__ void store(int* out, int index);

// Used by device code before host code names it.
static __constant__ int first[1];

__global__ void fill(int* out) { store(out, first[0] + threadIdx.x); }

int main(int argc, char** argv) {
  int* out = nullptr;
  check(cudaMalloc(&out, 4 * sizeof(int)));
  const int zero = 0;
  check(cudaMemcpyToSymbol(first, &zero, sizeof zero));
  fill<<<1, isFixed(argc, argv) ? 4 : 5>>>(out);  // EXPECT at=launch kind=out-of-bounds thread=4,0,0
  int last = 0;
  check(cudaMemcpy(&last, out + 3, sizeof last, cudaMemcpyDeviceToHost));
  return failures != 0 || last != 3;
}
