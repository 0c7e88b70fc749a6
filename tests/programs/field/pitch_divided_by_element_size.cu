// Reads seeds from a pitched image of 48-byte records using pitch / sizeof as the row stride, which
// rounds down and drifts into the unwritten row padding.
// OPTIONS: uninit=1
#include <vector>

#include "program.h"

struct Generator {
  unsigned seed;
  unsigned state[11];
};

__global__ void collect_seeds(const Generator* image, size_t pitch, unsigned* seeds,
                              bool step_in_bytes) {
  const int x = threadIdx.x, y = blockIdx.x;
  const size_t row_bytes = step_in_bytes ? pitch : pitch / sizeof(Generator) * sizeof(Generator);
  const Generator* row =
      reinterpret_cast<const Generator*>(reinterpret_cast<const char*>(image) + y * row_bytes);
  const unsigned seed = row[x].seed;  // EXPECT kind=uninitialized-read access=read size=4
  seeds[y * blockDim.x + x] = seed | 1;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int width = 7, height = 4;
  const size_t width_bytes = width * sizeof(Generator);
  std::vector<Generator> image(width * height, Generator{});
  for (int i = 0; i < width * height; ++i) image[i].seed = 100 + 2 * i;

  Generator* d_image;
  unsigned* d_seeds;
  size_t pitch = 0;
  std::vector<unsigned> seeds(width * height);
  check(cudaMallocPitch(&d_image, &pitch, width_bytes, height));
  check(cudaMalloc(&d_seeds, seeds.size() * sizeof(unsigned)));
  check(cudaMemcpy2D(d_image, pitch, image.data(), width_bytes, width_bytes, height,
                     cudaMemcpyHostToDevice));
  collect_seeds<<<height, width>>>(d_image, pitch, d_seeds, fixed);
  check(cudaGetLastError());
  check(cudaMemcpy(seeds.data(), d_seeds, seeds.size() * sizeof(unsigned), cudaMemcpyDeviceToHost));
  for (int i = 0; i < width * height; ++i) failures += seeds[i] != (image[i].seed | 1);
  check(cudaFree(d_image));
  check(cudaFree(d_seeds));
  return fixed && failures ? 1 : 0;
}
