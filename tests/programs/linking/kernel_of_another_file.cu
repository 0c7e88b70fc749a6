// Launches kernels that relocatable device code only declares.
// FLAGS: -fgpu-rdc %S/inputs/kernels.cu
// REPORT: kernels.cu:3
#include "inputs/kernels.cuh"
#include "program.h"

int main(int argc, char** argv) {
  const Span span{deviceZeros<int>(4), static_cast<short>(isFixed(argc, argv) ? 0 : 1)};
  fillSpan<<<1, 4>>>(span, 5);  // EXPECT at=launch kind=out-of-bounds thread=3,0,0
  addStep<2><<<1, 4>>>(span.data);
  negate<<<1, 4>>>(span.data);
  const int last = readBack(span.data + 3);
  return failures != 0 || last != -7;
}
