// GPU-ONLY: the CPU backend's device memory is the host's
// REPORT: host code cannot reach device memory
#include "program.h"

int main(int argc, char** argv) {
  const volatile int* value = deviceValue(7);
  if (isFixed(argc, argv)) return readBack(const_cast<const int*>(value)) - 7;
  return *value;  // EXPECT kind=invalid-address access=read allocation.size=4
}
