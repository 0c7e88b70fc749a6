// Evaluates a polynomial with five __constant__ coefficients, but passes their count as the degree.
#include <vector>

#include "program.h"

__constant__ int coefficients[5];

__global__ void evaluate(int* out, int degree) {
  int x = threadIdx.x, value = 0;
  for (int k = degree; k >= 0; --k)
    value = value * x + coefficients[k];  // EXPECT kind=out-of-bounds access=read space=constant
  out[x] = value;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 32, c[5] = {5, 4, 3, 2, 1};
  check(cudaMemcpyToSymbol(coefficients, c, sizeof(c)));
  int* out = nullptr;
  check(cudaMalloc(&out, n * sizeof(int)));
  evaluate<<<1, n>>>(out, fixed ? 4 : 5);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int x = 0; x < n; ++x) failures += h[x] != (((x + 2) * x + 3) * x + 4) * x + 5;
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
