// Folds keys four at a time with the launch rounded up to whole vectors, but the buffer is not, so
// the last uint4 load hangs one word over its end.
#include <vector>

#include "program.h"

__global__ void fold_keys(const unsigned* keys, unsigned* folded, int vectors) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= vectors) return;
  const uint4 v = reinterpret_cast<const uint4*>(keys)[i];  // EXPECT kind=out-of-bounds access=read space=global block=1,0,0 thread=122,0,0
  folded[i] = v.x ^ v.y ^ v.z ^ v.w;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 1003, vectors = (n + 3) / 4;
  const int capacity = fixed ? vectors * 4 : n;
  std::vector<unsigned> keys(capacity, 0), expected(vectors, 0), folded(vectors);
  for (int i = 0; i < n; ++i) {
    keys[i] = i * 2654435761u;
    expected[i / 4] ^= keys[i];
  }

  unsigned *d_keys, *d_folded;
  check(cudaMalloc(&d_keys, capacity * sizeof(unsigned)));
  check(cudaMalloc(&d_folded, vectors * sizeof(unsigned)));
  check(cudaMemcpy(d_keys, keys.data(), capacity * sizeof(unsigned), cudaMemcpyHostToDevice));
  fold_keys<<<(vectors + 127) / 128, 128>>>(d_keys, d_folded, vectors);
  check(cudaGetLastError());
  check(cudaMemcpy(folded.data(), d_folded, vectors * sizeof(unsigned), cudaMemcpyDeviceToHost));
  failures += folded != expected;
  check(cudaFree(d_keys));
  check(cudaFree(d_folded));
  return fixed && failures ? 1 : 0;
}
