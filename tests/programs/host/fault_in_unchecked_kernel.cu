// Queues three kernels; the second is exempt from checks and writes through a null pointer.
// OPTIONS: sync=1

// UNCHECKED: one kernel is exempt
// GPU-ONLY: needs the hardware's own fault
#include "program.h"

__global__ void add_one(int* values) { values[threadIdx.x] += 1; }

__attribute__((disable_sanitizer_instrumentation)) __global__ void exempt_fill(int* values) {
  values[threadIdx.x] = 5;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int *values = nullptr, first = 0;
  bool ok = cudaMalloc(&values, 32 * sizeof(int)) == cudaSuccess;
  ok &= cudaMemset(values, 0, 32 * sizeof(int)) == cudaSuccess;
  add_one<<<1, 32>>>(values);
  exempt_fill<<<1, 32>>>(fixed ? values : nullptr);  // EXPECT kind=device-fault at=launch
  add_one<<<1, 32>>>(values);
  ok &= cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost) == cudaSuccess;
  ok &= cudaFree(values) == cudaSuccess;
  return fixed && (!ok || first != 6) ? 1 : 0;
}
