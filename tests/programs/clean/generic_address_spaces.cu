// Uses one pointer that is global, static shared, dynamic shared or local depending on run-time
// data; nothing is wrong.
#include <vector>

#include "program.h"

__device__ __noinline__ int fill_and_sum(int* p, int count, int value) {
  for (int k = 0; k < count; ++k) p[k] = value + k;
  int total = 0;
  for (const int* q = p + count; q != p;) total += *--q;
  return total;
}

__device__ int spare[64 * 8];

__global__ void use_any_space(int* global, const int* choice, int count, int* out) {
  __shared__ int tile[64 * 8];
  __shared__ int* pointers[64];
  extern __shared__ int dynamic[];
  int local[8];
  int t = threadIdx.x, c = choice[t];
  int* p = c == 0   ? global + 8 * t
           : c == 1 ? tile + 8 * t
           : c == 2 ? dynamic + 8 * t
           : c == 3 ? spare + 8 * t
                    : local;
  int total = fill_and_sum(p, count, t);
  pointers[63 - t] = p;
  __syncthreads();
  out[t] = total + p[count - 1] + pointers[blockDim.x - 1 - t][0];
}

int main() {
  const int n = 64, count = 8;
  int *global = nullptr, *choice = nullptr, *out = nullptr;
  check(cudaMalloc(&global, n * count * sizeof(int)));
  check(cudaMalloc(&choice, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  std::vector<int> h(n);
  for (int round = 0; round < 5; ++round) {
    for (int t = 0; t < n; ++t) h[t] = (t + round) % 5;
    check(cudaMemcpy(choice, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
    use_any_space<<<1, n, n * count * sizeof(int)>>>(global, choice, count, out);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
    for (int t = 0; t < n; ++t) failures += h[t] != (8 * t + 28) + (t + 7) + t;
  }
  check(cudaFree(global));
  check(cudaFree(choice));
  check(cudaFree(out));
  return failures ? 1 : 0;
}
