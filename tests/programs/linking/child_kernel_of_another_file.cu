// A kernel launches one that relocatable device code only declares.
// GPU-ONLY: the CPU backend cannot launch kernels from kernels
// FLAGS: -fgpu-rdc %S/inputs/kernels.cu -lcudadevrt -Xoffload-linker %cuda/lib64/libcudadevrt.a
// MAY-REPORT-IN: kernels.cu
// REPORT: kernels.cu:3
// REPORT: element 4 of 4
#include "inputs/kernels.cuh"
#include "program.h"

__global__ void parent(Span span) {
  fillSpan<<<1, 4>>>(span, 5);
  addStep<2><<<1, 4>>>(span.data);
}

int main(int argc, char** argv) {
  const Span span{deviceZeros<int>(4), static_cast<short>(isFixed(argc, argv) ? 0 : 1)};
  parent<<<1, 1>>>(span);
  const int last = readBack(span.data + 3);
  return failures != 0 || last != 7;
}
