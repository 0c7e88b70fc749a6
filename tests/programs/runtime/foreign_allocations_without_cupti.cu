// With CUPTI left to a profiler, arguments still get exact bounds, and memory that a library frees
// and allocates again draws no false report.
// OPTIONS: cupti=0
// BEFORE: -shared -fPIC %S/inputs/plain_library.cu %cuda/lib64/libcudart_static.a -Wl,--exclude-libs,ALL -o %t.so
// GPU-ONLY: the library has its own cudart
#include "inputs/fill.h"
#include "inputs/foreign_memory.h"
#include "program.h"

int main(int argc, char** argv) {
  const PlainLibrary library(argv[0]);
  int** slot = nullptr;
  check(cudaMallocManaged(&slot, sizeof *slot));
  int* block = nullptr;
  check(cudaMalloc(&block, 40));
  for (const int count : {50, 100, 120}) {
    library.freeInts(block);
    *slot = block = library.allocateInts(count);
    fill<0><<<1, 32>>>(block, count);
    fillThrough<0><<<1, 32>>>(slot, count);
    check(cudaDeviceSynchronize());
  }
  fill<1><<<1, 32>>>(block, isFixed(argc, argv) ? 120 : 121);  // EXPECT at=launch kind=out-of-bounds allocation.size=480
  check(cudaDeviceSynchronize());
  return failures;
}
