// Allocates before main, and launches before a reset, as the last thing in main and from a static
// destructor, waiting for none. A child that inherits CUDA leaves its parent's findings alone.
// OPTIONS: leaks=1
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "inputs/fill.h"
#include "program.h"

struct Buffer {
  Buffer() { check(cudaMalloc(&data, 10 * sizeof(int))); }
  ~Buffer() { cudaFree(data); }
  int* data = nullptr;
};

static int count = 10;

static struct Early {
  Early() { check(cudaMemset(Buffer().data, 0, 10 * sizeof(int))); }
  ~Early() { cudaFree(late); }
  int* late = nullptr;
} early;

int main(int argc, char** argv) {
  count += !isFixed(argc, argv);
  int* data = nullptr;
  check(cudaMalloc(&data, 10 * sizeof(int)));  // EXPECT kind=leak
  fill<1><<<1, 32>>>(data, count);             // EXPECT at=launch kind=out-of-bounds
  if (isFixed(argc, argv)) check(cudaFree(data));
  check(cudaDeviceReset());

  check(cudaMalloc(&early.late, 10 * sizeof(int)));
  static struct Late : Buffer {
    ~Late() { fill<2><<<1, 32>>>(data, count); }  // EXPECT at=launch kind=out-of-bounds
  } late;
  if (fork() == 0) _exit(0);
  int status = 0;
  wait(&status);
  fill<3><<<1, 32>>>(early.late, count);  // EXPECT at=launch kind=out-of-bounds
  return failures + status;
}
