// Indexes a window of a huge array by global index through a pointer biased by 2^36 elements;
// nothing is wrong.
#include <cstdint>
#include <vector>

#include "program.h"

__global__ void fill_window(int* biased, long long first) {
  long long i = first + blockIdx.x * blockDim.x + threadIdx.x;
  biased[i] = static_cast<int>(i % 1000);
}

__global__ void publish(int* window, long long first, int** slot) { *slot = window - first; }

__global__ void increment_window(int* const* slot, long long first) {
  int* biased = *slot;
  biased[first + blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

int main() {
  const int n = 1024;
  const long long first = 1LL << 36;
  int *window = nullptr, **slot = nullptr;
  check(cudaMalloc(&window, n * sizeof(int)));
  check(cudaMalloc(&slot, sizeof(int*)));
  int* biased =
      reinterpret_cast<int*>(reinterpret_cast<std::uintptr_t>(window) - first * sizeof(int));
  fill_window<<<n / 256, 256>>>(biased, first);
  publish<<<1, 1>>>(window, first, slot);
  increment_window<<<n / 256, 256>>>(slot, first);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), window, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != (first + i) % 1000 + 1;
  check(cudaFree(window));
  check(cudaFree(slot));
  return failures ? 1 : 0;
}
