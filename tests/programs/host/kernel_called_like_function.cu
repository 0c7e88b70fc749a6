// A timing helper calls whatever it is given, so a kernel passed to it gets no <<<>>>.
// REPORT: without <<<grid, block>>>
// REPORT: in kernel increment
// REPORT-NOT: launched as
#include "program.h"

__global__ void increment(int* counter) { atomicAdd(counter, 1); }

void launchIncrement(int* counter) { increment<<<1, 1>>>(counter); }

template <class Work>
void repeat(int times, Work work, int* counter) {
  for (int i = 0; i < times; ++i) work(counter);
  check(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* counter = nullptr;
  check(cudaMalloc(&counter, sizeof(int)));
  check(cudaMemset(counter, 0, sizeof(int)));
  launchIncrement(counter);
  repeat(3, fixed ? launchIncrement : increment, counter);  // EXPECT kind=invalid-launch count=3
  int total = 0;
  check(cudaMemcpy(&total, counter, sizeof(int), cudaMemcpyDeviceToHost));
  check(cudaFree(counter));
  // The shape of the first launch is still on the stack, and must not be used again.
  if (total != (fixed ? 4 : 1)) abort();
  return 0;
}
