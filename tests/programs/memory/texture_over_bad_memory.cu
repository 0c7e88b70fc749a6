// Fetches through a texture whose buffer is freed, and one that is longer than its buffer.
// GPU-ONLY: the CPU backend has no textures
// LEVELS: O2
#include "program.h"

__global__ void fetchFreed(cudaTextureObject_t table, int* out) {
  *out += tex1Dfetch<int>(table, 3);  // EXPECT kind=use-after-free access=read size=4 allocation.offset=12
}

__global__ void fetch(cudaTextureObject_t table, int index, int* out) {
  *out += tex1Dfetch<int>(table, index);  // EXPECT kind=out-of-bounds access=read allocation.offset=256
}

static cudaTextureObject_t textureOf(int* data, size_t count) {
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {data, cudaCreateChannelDesc<int>(), count * sizeof(int)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int *out = deviceZeros<int>(1), *first = deviceZeros<int>(64);
  const cudaTextureObject_t stale = textureOf(first, 64),
                            tooLong = textureOf(deviceZeros<int>(64), 65);
  if (!fixed) check(cudaFree(first));
  fetchFreed<<<1, 1>>>(stale, out);
  fetch<<<1, 1>>>(tooLong, fixed ? 63 : 64, out);
  return failures + readBack(out);
}
