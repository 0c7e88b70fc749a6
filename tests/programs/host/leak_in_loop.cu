// Accumulates frames using a scratch buffer allocated for each one, but frees only the last of
// those buffers.
// OPTIONS: leaks=1
#include <vector>

#include "program.h"

__global__ void render(int* scratch, int frame) { scratch[threadIdx.x] = frame + threadIdx.x; }
__global__ void accumulate(const int* scratch, int* total) {
  total[threadIdx.x] += scratch[threadIdx.x];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 256, frames = 10;
  int *total = nullptr, *scratch = nullptr;
  check(cudaMalloc(&total, n * sizeof(int)));
  check(cudaMemset(total, 0, n * sizeof(int)));
  for (int frame = 0; frame < frames; ++frame) {
    check(cudaMalloc(&scratch, n * sizeof(int)));  // EXPECT kind=leak
    render<<<1, n>>>(scratch, frame);
    accumulate<<<1, n>>>(scratch, total);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    if (fixed || frame == frames - 1) check(cudaFree(scratch));
  }
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), total, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 45 + frames * i;
  check(cudaFree(total));
  return fixed && failures ? 1 : 0;
}
