// A finding reaches the log although the program aborts before it calls CUDA again.
// EXIT: 134
#include <csignal>
#include <cstdlib>

#include "inputs/ending.h"

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int *out = makeBuffer(), *done = makeFlag();
  overrunThenSignal<<<1, 1>>>(out, fixed ? 9 : 10, done);  // EXPECT at=launch kind=out-of-bounds
  spinUntil(done);
  if (!fixed) std::abort();
  return failures;
}
