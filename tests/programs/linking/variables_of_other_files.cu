// Reads past tables of a file that has no kernel. The linker packs them tightly with another's.
// BEFORE: -fsanitize-cudamem -fgpu-rdc -DNAME=first -c %S/inputs/tables.cu -o %t.1.o
// BEFORE: -fsanitize-cudamem -fgpu-rdc -DNAME=second -c %S/inputs/tables.cu -o %t.2.o
// FLAGS: -fgpu-rdc %t.1.o %t.2.o %S/../device/inputs/sum.cu
// MAY-REPORT-IN: sum.cu
// MAY-REPORT-IN: tables.cu
// REPORT: sum.cu:4
// REPORT: tables.cu:9
#include "program.h"

__device__ int first(int count, int* volatile* slot);
__device__ int second(int count, int* volatile* slot);

__global__ void total(int* out, int** slot, int count) {
  *out = first(4, slot) + second(count, slot);
}

int main(int argc, char** argv) {
  int* out = deviceZeros<int>(1);
  total<<<1, 1>>>(out, deviceZeros<int*>(1), isFixed(argc, argv) ? 4 : 200);
  const int result = readBack(out);
  return isFixed(argc, argv) && (failures != 0 || result != 100) ? 1 : 0;
}
