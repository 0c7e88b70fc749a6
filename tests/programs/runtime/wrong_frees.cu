// Hands memory to the wrong function to free.
// REPORT: free it with cudaFreeHost
// REPORT: free it with cudaFree
#include <cstdlib>

#include "program.h"

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  void *device, *pinned, *async;
  void* host = std::malloc(64);
  check(cudaMalloc(&device, 64));
  check(cudaMallocHost(&pinned, 64));
  check(cudaMallocAsync(&async, 64, 0));
  check(cudaFreeAsync(async, 0));
  if (fixed) {
    check(cudaFreeHost(pinned));
    check(cudaFree(device));
  } else {
    check(cudaFree(pinned));  // EXPECT kind=invalid-free
    check(cudaFreeHost(device));  // EXPECT kind=invalid-free
    check(cudaFree(host));  // EXPECT kind=invalid-free
    check(cudaFreeAsync(async, 0));  // EXPECT kind=double-free
  }
  std::free(host);
  return failures;
}
