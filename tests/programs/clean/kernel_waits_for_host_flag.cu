// Keeps a kernel waiting for a mapped flag that the host sets only after a second stream has
// finished; nothing is wrong.
#include <vector>

#include "program.h"

__global__ void wait_for_flag(const volatile int* flag, int* seen, long long limit) {
  const long long start = clock64();
  int value = *flag;
  while (value == 0 && clock64() - start < limit) value = *flag;
  *seen = value;
}

__global__ void fill(int* out, int value) { out[threadIdx.x] = value + threadIdx.x; }

int main() {
  const int n = 256;
  cudaStream_t waiting, working;
  check(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&working, cudaStreamNonBlocking));
  int *flag = nullptr, *mapped_flag = nullptr, *seen = nullptr, *out = nullptr;
  check(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
  check(cudaHostGetDevicePointer(&mapped_flag, flag, 0));
  check(cudaMalloc(&seen, sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  if (failures) return 1;
  *flag = 0;
  fill<<<1, n, 0, working>>>(out,
                             0);  // load this kernel now: lazy loading may wait for running kernels
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());

  wait_for_flag<<<1, 1, 0, waiting>>>(mapped_flag, seen,
                                      4000000000LL);  // gives up after about two seconds
  check(cudaGetLastError());
  fill<<<1, n, 0, working>>>(out, 1000);
  check(cudaGetLastError());
  check(cudaStreamSynchronize(working));
  *static_cast<volatile int*>(flag) = 7;
  check(cudaStreamSynchronize(waiting));

  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), seen, sizeof(int), cudaMemcpyDeviceToHost));
  if (h[0] != 7) std::puts("the kernel timed out before the host could set the flag");
  failures += h[0] != 7;
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 1000 + i;
  check(cudaFree(seen));
  check(cudaFree(out));
  check(cudaFreeHost(flag));
  check(cudaStreamDestroy(waiting));
  check(cudaStreamDestroy(working));
  return failures ? 1 : 0;
}
