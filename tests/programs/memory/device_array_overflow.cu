// Builds two __device__ lookup tables, but fills the 100-entry one with 101 entries.
#include <vector>

#include "program.h"

__device__ int squares[100];
__device__ int cubes[128];

__global__ void build_tables(int square_count) {
  int t = threadIdx.x;
  cubes[t] = t * t * t;
  if (t < square_count)
    squares[t] = t * t;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=0,0,0 thread=100,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  build_tables<<<1, 128>>>(fixed ? 100 : 101);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(128);
  check(cudaMemcpyFromSymbol(h.data(), squares, 100 * sizeof(int)));
  for (int i = 0; i < 100; ++i) failures += h[i] != i * i;
  check(cudaMemcpyFromSymbol(h.data(), cubes, 128 * sizeof(int)));
  for (int i = 0; i < 128; ++i) failures += h[i] != i * i * i;
  return fixed && failures ? 1 : 0;
}
