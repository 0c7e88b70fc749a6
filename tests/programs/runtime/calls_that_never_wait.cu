// With memory in quarantine and a stream held up by the host, makes calls that do not wait in CUDA;
// nothing is wrong. Then it starts a recursive kernel that another, running one waits for.
// GPU-ONLY: is about the driver's own waits
// LEVELS: O2
#include <unistd.h>

#include <atomic>

#include "program.h"

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void produce(volatile int* flag, int n) { *flag = fibonacci(n); }

__global__ void consume(const volatile int* flag) {
  while (*flag == 0) {
  }
}

static std::atomic<bool> mayGoOn{false};

int main() {
  alarm(30);
  cudaStream_t first, second;
  check(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  check(cudaFree(deviceZeros<int>(1000)));
  cudaMemPool_t pool;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  const auto holdUp = [](void*) {
    while (!mayGoOn) usleep(100);
  };
  check(cudaLaunchHostFunc(first, holdUp, nullptr));
  size_t freeBytes = 0, totalBytes = 0;
  check(cudaMemGetInfo(&freeBytes, &totalBytes));
  check(cudaDeviceSetMemPool(0, pool));
  mayGoOn = true;

  int* flag = deviceZeros<int>(1);
  check(cudaDeviceSynchronize());
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, consume));
  check(cudaFuncGetAttributes(&attributes, produce));
  consume<<<1, 1, 0, first>>>(flag);
  produce<<<1, 1, 0, second>>>(flag, 5);
  check(cudaDeviceSynchronize());
  return failures + (readBack(flag) != 5);
}
