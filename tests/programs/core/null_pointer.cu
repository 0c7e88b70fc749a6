// Adds a bias vector to an array, but the bias was never allocated and is still null.
#include <vector>

#include "program.h"

__global__ void add_bias(float* data, const float* bias, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float b = bias[i];  // EXPECT kind=null-pointer access=read size=4
  data[i] += b;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 200;
  std::vector<float> h(n, 1.5f);
  float *data = nullptr, *bias = nullptr;
  check(cudaMalloc(&data, n * sizeof(float)));
  check(cudaMemcpy(data, h.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  if (fixed) {
    check(cudaMalloc(&bias, n * sizeof(float)));
    check(cudaMemcpy(bias, h.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  }
  add_bias<<<2, 128>>>(data, bias, n);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), data, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (float v : h) failures += v != 3.0f;
  check(cudaFree(data));
  check(cudaFree(bias));
  return fixed && failures ? 1 : 0;
}
