// An exempt kernel is given a host pointer. The context dies, and the host's memory is untouched.
// CPU-ONLY: some GPUs can reach host memory
// UNCHECKED: the kernel is exempt
// REPORT: the host still has 5
// FLAG-ONLY: PTX does not show the exemption
#include "../program.h"

__global__ __attribute__((disable_sanitizer_instrumentation)) void clear(int* value) { *value = 0; }

int main(int argc, char** argv) {
  static int onHost = 5;
  int* onDevice = nullptr;
  check(cudaMalloc(&onDevice, sizeof(int)));
  clear<<<1, 1>>>(isFixed(argc, argv) ? onDevice : &onHost);  // EXPECT kind=device-fault
  if (cudaDeviceSynchronize() == cudaSuccess) return failures;
  std::fprintf(stderr, "the host still has %d\n", onHost);
}
