// An unchecked file's tables begin where a checked file's end, and checked code reads them.
// GPU-ONLY: the CPU backend cannot run unchecked device code
// BEFORE: -fsanitize-cudamem -fgpu-rdc -DNAME=first -c %S/inputs/tables.cu -o %t.1.o
// BEFORE: -fgpu-rdc -DNAME=second -c %S/inputs/tables.cu -o %t.2.o
// BEFORE: -fsanitize-cudamem -fgpu-rdc -DNAME=third -c %S/inputs/tables.cu -o %t.3.o
// FLAGS: -fgpu-rdc %t.1.o %t.2.o %t.3.o %S/../device/inputs/sum.cu
#include "program.h"

__device__ int first(int count, int* volatile* slot);
__device__ int second(int count, int* volatile* slot);
__device__ int third(int count, int* volatile* slot);

__global__ void total(int* out, int** slot) {
  for (const auto function : {first, second, third}) {
    *out += function(4, slot);
    *out += **slot;
  }
}

int main() {
  int* out = deviceZeros<int>(1);
  total<<<1, 1>>>(out, deviceZeros<int*>(1));
  const int result = readBack(out);
  return failures != 0 || result != 180;
}
