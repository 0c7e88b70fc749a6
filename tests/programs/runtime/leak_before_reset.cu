// A reset frees the memory, but the program never did. A destructor that comes late is no leak.
// OPTIONS: leaks=1
#include "program.h"

int main(int argc, char** argv) {
  void *forgotten = nullptr, *late = nullptr;
  check(cudaMalloc(&forgotten, 64));  // EXPECT kind=leak size=64
  check(cudaMalloc(&late, 128));
  if (isFixed(argc, argv)) check(cudaFree(forgotten));
  check(cudaDeviceReset());
  failures += cudaFree(late) == cudaSuccess;
  return failures;
}
