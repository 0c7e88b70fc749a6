// A finding reaches the log although the program crashes before it calls CUDA again.
// EXIT: 139
#include <csignal>
#include <cstdlib>

#include "inputs/ending.h"

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int *out = makeBuffer(), *done = makeFlag();
  overrunThenSignal<<<1, 1>>>(out, fixed ? 9 : 10, done);  // EXPECT at=launch kind=out-of-bounds
  spinUntil(done);
  if (!fixed) *static_cast<volatile int*>(nullptr) = 0;
  return failures;
}
