// Paints one column too many, which lies in each row's padding. Clearing all of it is correct.
// OPTIONS: rows=1
#include "program.h"

constexpr int kWidth = 30, kHeight = 5;

__global__ void paint(char* image, size_t pitch) {
  int* row = reinterpret_cast<int*>(image + 3 * pitch);
  row[threadIdx.x] = 7;  // EXPECT kind=out-of-bounds allocation.size=120 allocation.offset=120
}

__global__ void paintLoaded(char* const* image, size_t pitch) {
  int* row = reinterpret_cast<int*>(*image + (kHeight - 1) * pitch);
  row[threadIdx.x] = 8;  // EXPECT kind=out-of-bounds allocation.size=120 thread=30,0,0
}

int main(int argc, char** argv) {
  const int columns = kWidth + (isFixed(argc, argv) ? 0 : 1);
  char* image = nullptr;
  size_t pitch = 0;
  failures += cudaMallocPitch(&image, &pitch, kWidth * sizeof(int), kHeight);
  failures += cudaMemset(image, 0, pitch * kHeight);
  paint<<<1, columns>>>(image, pitch);
  paintLoaded<<<1, columns>>>(deviceValue(image), pitch);
  const auto at = [&](int y, int x) {
    return readBack(reinterpret_cast<int*>(image + y * pitch) + x);
  };
  return failures + (at(3, kWidth - 1) != 7) + (at(4, 0) != 8) + (at(3, kWidth) != 0);
}
