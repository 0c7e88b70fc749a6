// Fills a buffer batch by batch through a moving cursor, but frees the cursor instead of the
// buffer's start.
#include <vector>

#include "program.h"

__global__ void fill(int* out, int value) { out[threadIdx.x] = value; }

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int batches = 4, batch = 128, n = batches * batch;
  int* buffer = nullptr;
  check(cudaMalloc(&buffer, n * sizeof(int)));
  int* cursor = buffer;
  for (int b = 0; b < batches; ++b) {
    cursor = buffer + b * batch;
    fill<<<1, batch>>>(cursor, b + 1);
  }
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), buffer, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i / batch + 1;
  check(cudaFree(fixed ? buffer : cursor));  // EXPECT kind=invalid-free
  return fixed && failures ? 1 : 0;
}
