// Computes running sums tile by tile with warp shuffles, votes and barriers inside loops; nothing
// is wrong.
#include <vector>

#include "program.h"

__global__ void scan_rows(const int* in, int* out, int width, int* odd_counts) {
  __shared__ int warp_totals[8];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = blockIdx.x * width;
  int carry = 0;
  for (int start = 0; start < width; start += blockDim.x) {
    const int x = start + threadIdx.x;
    int v = x < width ? in[row + x] : 0;
    const unsigned odd = __ballot_sync(0xffffffffu, v & 1);
    if (lane == 0) atomicAdd(&odd_counts[blockIdx.x], __popc(odd));
    for (int d = 1; d < 32; d *= 2) {
      const int below = __shfl_up_sync(0xffffffffu, v, d);
      if (lane >= d) v += below;
    }
    if (lane == 31) warp_totals[warp] = v;
    __syncthreads();
    for (int w = 0; w < warp; ++w) v += warp_totals[w];
    if (x < width) out[row + x] = carry + v;
    for (int w = 0; w < 8; ++w) carry += warp_totals[w];
    __syncthreads();
  }
}

int main() {
  const int rows = 20, width = 1111, n = rows * width;
  std::vector<int> values(n), sums(n), odds(rows);
  for (int i = 0; i < n; ++i) values[i] = i * 7 % 13;
  int *in = nullptr, *out = nullptr, *odd_counts = nullptr;
  check(cudaMalloc(&in, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMalloc(&odd_counts, rows * sizeof(int)));
  check(cudaMemcpy(in, values.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  check(cudaMemset(odd_counts, 0, rows * sizeof(int)));
  scan_rows<<<rows, 256>>>(in, out, width, odd_counts);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(sums.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  check(cudaMemcpy(odds.data(), odd_counts, rows * sizeof(int), cudaMemcpyDeviceToHost));
  for (int r = 0; r < rows; ++r) {
    int total = 0, odd = 0;
    for (int i = r * width; i < (r + 1) * width; ++i) {
      total += values[i];
      odd += values[i] & 1;
      failures += sums[i] != total;
    }
    failures += odds[r] != odd;
  }
  check(cudaFree(in));
  check(cudaFree(out));
  check(cudaFree(odd_counts));
  return failures ? 1 : 0;
}
