// Overruns a buffer through each way of launching, on the per-thread default stream.
// FLAGS: -DCUDA_API_PER_THREAD_DEFAULT_STREAM -Xclang -fgpu-default-stream=per-thread
#include "inputs/fill.h"
#include "program.h"

int main(int argc, char** argv) {
  const int n = 100;
  int count = isFixed(argc, argv) ? n : n + 1;
  int* data = nullptr;
  check(cudaMalloc(&data, n * sizeof(int)));
  void* args[] = {&data, &count};

  fill<0><<<1, 32>>>(data, count);  // EXPECT at=launch kind=out-of-bounds
  check(cudaLaunchKernel(fill<1>, 1, 32, args));  // EXPECT at=launch kind=out-of-bounds
  check(cudaLaunchCooperativeKernel(fill<2>, 2, 32, args));  // EXPECT at=launch kind=out-of-bounds
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
  config.blockDim = 32;
  check(cudaLaunchKernelEx(&config, fill<3>, data, count));  // EXPECT at=launch kind=out-of-bounds

  int last = 0;
  check(cudaMemcpy(&last, data + n - 1, sizeof last, cudaMemcpyDeviceToHost));
  return failures + (last != n - 1);
}
