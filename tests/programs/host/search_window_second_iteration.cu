// Scores a search window for each tile in a host loop, but never rewinds the offset into the
// one-window cost buffer.
#include <vector>

#include "program.h"

__global__ void window_costs(const int* image, int width, int left, int window, int* costs) {
  int dx = threadIdx.x, dy = blockIdx.x;
  int difference = image[dy * width + left + dx] - image[left];
  costs[dy * window + dx] = abs(difference);  // EXPECT kind=out-of-bounds access=write space=global size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int window = 50, tiles = 2, width = tiles * window, area = window * window;
  std::vector<int> pixels(width * window), h(area);
  for (int i = 0; i < width * window; ++i) pixels[i] = i;
  int *image = nullptr, *costs = nullptr;
  check(cudaMalloc(&costs, area * sizeof(int)));
  check(cudaMalloc(&image, pixels.size() * sizeof(int)));
  check(cudaMemcpy(image, pixels.data(), pixels.size() * sizeof(int), cudaMemcpyHostToDevice));
  int offset = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    if (fixed) offset = 0;
    window_costs<<<window, window>>>(image, width, tile * window, window, costs + offset);
    offset += area;
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(h.data(), costs, area * sizeof(int), cudaMemcpyDeviceToHost));
    for (int i = 0; i < area; ++i) failures += h[i] != i / window * width + i % window;
  }
  check(cudaFree(image));
  check(cudaFree(costs));
  return fixed && failures ? 1 : 0;
}
