// Packs padded records with device-side memcpy, but copies the padded length, so the last copy
// overruns the output.
#include <cstring>
#include <vector>

#include "program.h"

__global__ void pack(const char* src, int src_stride, char* dst, int dst_stride, int length) {
  int r = threadIdx.x;
  memcpy(dst + r * dst_stride, src + r * src_stride, length);  // EXPECT kind=out-of-bounds access=write space=global block=0,0,0 thread=15,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int records = 16, padded = 32, packed = 27;
  std::vector<char> h(records * padded), got(records * packed);
  for (int i = 0; i < records * padded; ++i) h[i] = i % 101;
  char *src = nullptr, *dst = nullptr;
  check(cudaMalloc(&src, h.size()));
  check(cudaMalloc(&dst, got.size()));
  check(cudaMemcpy(src, h.data(), h.size(), cudaMemcpyHostToDevice));
  pack<<<1, records>>>(src, padded, dst, packed, fixed ? packed : padded);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(got.data(), dst, got.size(), cudaMemcpyDeviceToHost));
  for (int r = 0; r < records; ++r)
    failures += std::memcmp(&got[r * packed], &h[r * padded], packed) != 0;
  check(cudaFree(src));
  check(cudaFree(dst));
  return fixed && failures ? 1 : 0;
}
