// Upper-cases a 43-character string, but the output has no room for the terminator.
#include <cstring>
#include <vector>

#include "program.h"

__global__ void to_upper(const char* src, char* dst, int length) {
  int i = threadIdx.x;
  if (i > length) return;
  char c = src[i];
  if (c >= 'a' && c <= 'z') c -= 'a' - 'A';
  dst[i] = c;  // EXPECT kind=out-of-bounds access=write space=global size=1 block=0,0,0 thread=43,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const char* text = "the quick brown fox jumps over the lazy dog";
  const int length = std::strlen(text), capacity = fixed ? length + 1 : length;
  char *src = nullptr, *dst = nullptr;
  check(cudaMalloc(&src, length + 1));
  check(cudaMalloc(&dst, capacity));
  check(cudaMemcpy(src, text, length + 1, cudaMemcpyHostToDevice));
  to_upper<<<1, 64>>>(src, dst, length);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<char> h(length + 1, '?');
  check(cudaMemcpy(h.data(), dst, capacity, cudaMemcpyDeviceToHost));
  failures += std::memcmp(h.data(), "THE QUICK BROWN FOX JUMPS OVER THE LAZY DOG", length + 1) != 0;
  check(cudaFree(src));
  check(cudaFree(dst));
  return fixed && failures ? 1 : 0;
}
