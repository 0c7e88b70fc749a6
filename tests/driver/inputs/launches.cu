// Launches the kernels of kernels.cu: the first with as many threads as the argument says.
#include <cstdio>
#include <cstdlib>

namespace v2 {
__global__ void fill(int* out, int value);
}
template <int Factor>
__global__ void multiply(int* out);
extern "C" __global__ void increment(int* out);

int main(int, char** argv) {
  int* out = nullptr;
  cudaMalloc(&out, 4 * sizeof(int));
  v2::fill<<<1, std::atoi(argv[1])>>>(out, 3);
  void* arguments[] = {&out};
  cudaLaunchKernel(reinterpret_cast<void*>(increment), 1, 4, arguments);
  multiply<3><<<1, 4>>>(out);
  int last = 0;
  cudaMemcpy(&last, out + 3, sizeof last, cudaMemcpyDeviceToHost);
  std::printf("last is %d\n", last);
}
