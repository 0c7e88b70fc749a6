// Centres a row using shared memory split into per-warp sums and a float4 row copy, but with three
// warps the copy starts 12 bytes in and is misaligned.
#include <cmath>
#include <vector>

#include "program.h"

__global__ void centre_row(const float4* in, float* out, int n, int row_start) {
  extern __shared__ __align__(16) float shared[];
  float* warp_sums = shared;
  float* row = shared + row_start;
  const int t = threadIdx.x, warps = blockDim.x / 32;

  const float4 v = in[t];
  reinterpret_cast<float4*>(row)[t] = v;  // EXPECT kind=misaligned access=write
  float sum = v.x + v.y + v.z + v.w;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffffu, sum, step);
  if (t % 32 == 0) warp_sums[t / 32] = sum;
  __syncthreads();

  float total = 0.0f;
  for (int w = 0; w < warps; ++w) total += warp_sums[w];
  for (int i = t; i < n; i += blockDim.x) out[i] = row[i] - total / n;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 384, threads = n / 4, warps = threads / 32;
  const int row_start = fixed ? (warps + 3) / 4 * 4 : warps;
  std::vector<float> in(n), out(n);
  for (int i = 0; i < n; ++i) in[i] = i;

  float4* d_in;
  float* d_out;
  check(cudaMalloc(&d_in, n * sizeof(float)));
  check(cudaMalloc(&d_out, n * sizeof(float)));
  check(cudaMemcpy(d_in, in.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  centre_row<<<1, threads, (row_start + n) * sizeof(float)>>>(d_in, d_out, n, row_start);
  check(cudaGetLastError());
  check(cudaMemcpy(out.data(), d_out, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += !(std::fabs(out[i] - (i - (n - 1) / 2.0f)) < 1e-3f);
  check(cudaFree(d_in));
  check(cudaFree(d_out));
  return fixed && failures ? 1 : 0;
}
