// Rounds pointers through uintptr_t, keeps tags in their spare bits and recovers one from an XOR;
// nothing is wrong.
#include <cstdint>
#include <vector>

#include "program.h"

using std::uintptr_t;

__global__ void fill_aligned(char* raw, uintptr_t alignment) {
  int* p =
      reinterpret_cast<int*>((reinterpret_cast<uintptr_t>(raw) + alignment - 1) & ~(alignment - 1));
  p[threadIdx.x] = threadIdx.x;
}

__global__ void tag(int* values, int** slots) {
  uintptr_t t = threadIdx.x;
  slots[t] = reinterpret_cast<int*>(reinterpret_cast<uintptr_t>(values + t) | (t & 3) | (t << 56));
}

__global__ void add_tags(int* const* slots) {
  uintptr_t bits = reinterpret_cast<uintptr_t>(slots[threadIdx.x]);
  int* p = reinterpret_cast<int*>(bits & 0x00fffffffffffffcull);
  *p += static_cast<int>((bits & 3) + (bits >> 56));
}

__global__ void copy_to_linked(const int* from, uintptr_t link) {
  int* to = reinterpret_cast<int*>(reinterpret_cast<uintptr_t>(from) ^ link);
  to[threadIdx.x] = from[threadIdx.x];
}

int main() {
  const int n = 128, alignment = 64;
  char* raw = nullptr;
  int **slots = nullptr, *out = nullptr;
  check(cudaMalloc(&raw, alignment + n * sizeof(int)));
  check(cudaMalloc(&slots, n * sizeof(int*)));
  check(cudaMalloc(&out, n * sizeof(int)));
  int* values = reinterpret_cast<int*>(raw + alignment);  // where raw + 3 rounds up to
  fill_aligned<<<1, n>>>(raw + 3, alignment);
  tag<<<1, n>>>(values, slots);
  add_tags<<<1, n>>>(slots);
  copy_to_linked<<<1, n>>>(values,
                           reinterpret_cast<uintptr_t>(values) ^ reinterpret_cast<uintptr_t>(out));
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != 2 * i + (i & 3);
  check(cudaFree(raw));
  check(cudaFree(slots));
  check(cudaFree(out));
  return failures ? 1 : 0;
}
