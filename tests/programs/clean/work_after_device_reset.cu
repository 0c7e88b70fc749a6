// Resets the device between rounds of work whose buffers grow and are likely to reuse addresses;
// nothing is wrong.
#include <vector>

#include "program.h"

__device__ int weights[4] = {1, 2, 3, 4};

__global__ void fill(int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = i;
}

__global__ void weigh(const int* in, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * weights[i % 4];
}

int main() {
  for (int n : {100, 5000, 70000}) {
    int *in = nullptr, *out = nullptr;
    check(cudaMalloc(&in, n * sizeof(int)));
    check(cudaMalloc(&out, n * sizeof(int)));
    fill<<<(n + 255) / 256, 256>>>(in, n);
    weigh<<<(n + 255) / 256, 256>>>(in, out, n);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    std::vector<int> h(n);
    check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
    for (int i = 0; i < n; ++i) failures += h[i] != i * (i % 4 + 1);
    const int zeros[4] = {};
    check(cudaMemcpyToSymbol(weights, zeros,
                             sizeof(zeros)));  // the reset restores the initial values
    check(cudaFree(in));
    check(cudaDeviceReset());  // also frees `out`
  }
  return failures ? 1 : 0;
}
