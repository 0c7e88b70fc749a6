// Walks adjacent power-of-two buffers by begin/end pairs and backwards from their one-past-the-end
// pointers; nothing is wrong.
#include <vector>

#include "program.h"

__global__ void fill(int* begin, int* end, int value) {
  for (int* p = begin + threadIdx.x; p < end; p += blockDim.x) *p = value;
}

__device__ __noinline__ int sum_backwards(const int* end, int count) {
  int total = 0;
  while (count-- > 0) total += *--end;
  return total;
}

__global__ void bump_from_end(int* end, int count) {
  for (int k = threadIdx.x + 1; k <= count; k += blockDim.x) end[-k] += 1;
}

__global__ void sum_from_table(int* const* ends, int count, int* sums) {
  sums[threadIdx.x] = sum_backwards(ends[threadIdx.x], count) + ends[threadIdx.x][-1];
}

int main() {
  const int buffers = 8;
  int **table = nullptr, *sums = nullptr;
  check(cudaMalloc(&table, buffers * sizeof(int*)));
  check(cudaMalloc(&sums, buffers * sizeof(int)));
  for (int n : {128, 1024, 1 << 19}) {  // 512 B, 4 KiB and 2 MiB
    std::vector<int*> begins(buffers), ends(buffers);
    for (int b = 0; b < buffers; ++b) {
      check(cudaMalloc(&begins[b], n * sizeof(int)));
      ends[b] = begins[b] + n;
    }
    check(cudaMemcpy(table, ends.data(), buffers * sizeof(int*), cudaMemcpyHostToDevice));
    for (int b = 0; b < buffers; ++b) {
      fill<<<1, 128>>>(begins[b], ends[b], b);
      bump_from_end<<<1, 128>>>(ends[b], n);
    }
    sum_from_table<<<1, buffers>>>(table, n, sums);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    std::vector<int> h(buffers);
    check(cudaMemcpy(h.data(), sums, buffers * sizeof(int), cudaMemcpyDeviceToHost));
    for (int b = 0; b < buffers; ++b) failures += h[b] != (b + 1) * (n + 1);
    for (int b = 1; b < buffers; b += 2) check(cudaFree(begins[b]));
    bump_from_end<<<1, 128>>>(ends[0], n);  // this end may now equal the start of a freed buffer
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    for (int b = 0; b < buffers; b += 2) check(cudaFree(begins[b]));
  }
  check(cudaFree(table));
  check(cudaFree(sums));
  return failures ? 1 : 0;
}
