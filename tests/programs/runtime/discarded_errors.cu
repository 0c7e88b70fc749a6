// Of several calls that fail, only the one that the program never looks at is a finding.
// REPORT: cudaSetDevice failed with cudaErrorInvalidDevice
#include "program.h"

static cudaError_t choose(int device) {
  return cudaSetDevice(device);  // EXPECT kind=api-error
}

int main(int argc, char** argv) {
  void* block = nullptr;
  failures += choose(1000) != cudaErrorInvalidDevice;
  cudaGetLastError();
  cudaMalloc(&block, size_t{1} << 50);
  failures += cudaGetLastError() != cudaErrorMemoryAllocation;
  choose(isFixed(argc, argv) ? 0 : 1000);
  return failures;
}
