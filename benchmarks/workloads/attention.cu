// Causal attention: a query a thread, keys and values in dynamic shared tiles, an online softmax.
#include "workload.h"

constexpr int kHeads = 48;
constexpr int kLength = 1000;
constexpr int kDim = 32;
constexpr int kThreads = 128;
constexpr int kTileKeys = 48;

// q, k, v and out are heads x length x kDim. Query i attends to keys 0 to i.
__global__ void attend(const float* __restrict__ q, const float* __restrict__ k,
                       const float* __restrict__ v, float* __restrict__ out, int length,
                       int tile_keys) {
  extern __shared__ float tiles[];
  float* k_tile = tiles;
  float* v_tile = tiles + tile_keys * kDim;
  const size_t head = size_t{blockIdx.y} * length * kDim;
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  const int keys = min(length, static_cast<int>((blockIdx.x + 1) * blockDim.x));

  float query[kDim], sum[kDim] = {};
#pragma unroll
  for (int d = 0; d < kDim; ++d) query[d] = row < length ? q[head + row * kDim + d] : 0.0f;
  float peak = -INFINITY, total = 0.0f;

  for (int base = 0; base < keys; base += tile_keys) {
    const int count = min(tile_keys, keys - base);
    for (int i = threadIdx.x; i < count * kDim; i += blockDim.x) {
      k_tile[i] = k[head + base * kDim + i];
      v_tile[i] = v[head + base * kDim + i];
    }
    __syncthreads();
    for (int j = 0; j < count && base + j <= row; ++j) {
      float score = 0.0f;
#pragma unroll
      for (int d = 0; d < kDim; ++d) score += query[d] * k_tile[j * kDim + d];
      const float new_peak = fmaxf(peak, score);
      const float decay = __expf(peak - new_peak), weight = __expf(score - new_peak);
      peak = new_peak;
      total = total * decay + weight;
#pragma unroll
      for (int d = 0; d < kDim; ++d) sum[d] = sum[d] * decay + weight * v_tile[j * kDim + d];
    }
    __syncthreads();
  }
  if (row >= length) return;
#pragma unroll
  for (int d = 0; d < kDim; ++d) out[head + row * kDim + d] = sum[d] / total;
}

static double run(int reps) {
  Rng rng(14);
  constexpr int kCount = kHeads * kLength * kDim;
  const std::vector<float> q = random_signed(rng, kCount, 1.0f);
  const std::vector<float> k = random_signed(rng, kCount, 1.0f);
  const std::vector<float> v = random_positive(rng, kCount);
  DeviceBuffer<float> d_q(q), d_k(k), d_v(v), d_out(kCount);

  const dim3 grid(ceil_div(kLength, kThreads), kHeads);
  auto step = [&] {
    attend<<<grid, kThreads, 2 * kTileKeys * kDim * sizeof(float)>>>(
        d_q.get(), d_k.get(), d_v.get(), d_out.get(), kLength, kTileKeys);
  };
  run_once(step);

  const std::vector<float> got = d_out.download();
  for (int index : sample_indices(rng, kCount, 1024)) {
    const int row = index / kDim;
    double sum = 0.0, total = 0.0;
    for (int key = row - row % kLength; key <= row; ++key) {
      double score = 0.0;
      for (int d = 0; d < kDim; ++d) score += double{q[row * kDim + d]} * k[key * kDim + d];
      total += std::exp(score);
      sum += std::exp(score) * v[key * kDim + index % kDim];
    }
    expect_near("out", index, got[index], sum / total, 1e-3);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("attention", run, argc, argv); }
