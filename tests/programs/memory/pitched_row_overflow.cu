// Paints a pitched image, but is told the height rounded up to the block size, so it writes rows
// that do not exist.
#include <vector>

#include "program.h"

__global__ void paint(float* image, size_t pitch, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float* row = reinterpret_cast<float*>(reinterpret_cast<char*>(image) + y * pitch);
  row[x] = y * 1000 + x;  // EXPECT kind=out-of-bounds access=write space=global size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int width = 100, height = 30;
  const size_t row_bytes = width * sizeof(float);
  float* image = nullptr;
  size_t pitch = 0;
  check(cudaMallocPitch(&image, &pitch, row_bytes, height));
  paint<<<dim3(7, 2), dim3(16, 16)>>>(image, pitch, width, fixed ? height : 32);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<float> h(width * height);
  check(cudaMemcpy2D(h.data(), row_bytes, image, pitch, row_bytes, height, cudaMemcpyDeviceToHost));
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x) failures += h[y * width + x] != y * 1000 + x;
  check(cudaFree(image));
  return fixed && failures ? 1 : 0;
}
