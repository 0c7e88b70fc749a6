// A call that the CPU lacks stops the program, after the findings made so far.
// CPU-ONLY: a GPU has the call
// EXIT: 69
// UNCHECKED: the correct run launches nothing
// REPORT: cannot run cudaIpcGetMemHandle
// REPORT: unknown_call_is_refused.cu:20
#include "../program.h"

__global__ void divide(int* values, int count) {
  values[0] = 12 / values[count];  // EXPECT kind=out-of-bounds access=read
}

int main(int argc, char** argv) {
  int* values = nullptr;
  check(cudaMalloc(&values, sizeof(int)));
  if (isFixed(argc, argv)) return failures;
  divide<<<1, 1>>>(values, 1);  // The skipped read gives zero, and a GPU does not trap on that.
  check(cudaDeviceSynchronize());
  cudaIpcMemHandle_t handle;
  return cudaIpcGetMemHandle(&handle, values);
}
