// Batched products of small matrices, each in its own allocation, reached through pointer tables.
#include "workload.h"

constexpr int kBatch = 1000;
constexpr int kSize = 60;
constexpr int kElements = kSize * kSize;
constexpr int kLaunches = 8;

// cs[i] = as[i] * bs[i], all n x n and row-major.
__global__ void multiply(float* const* as, float* const* bs, float* const* cs, int n) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || col >= n) return;

  const float* a = as[blockIdx.z];
  const float* b = bs[blockIdx.z];
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) sum += a[row * n + i] * b[i * n + col];
  cs[blockIdx.z][row * n + col] = sum;
}

struct Batch {
  std::vector<std::vector<float>> values;
  std::vector<DeviceBuffer<float>> buffers;
  std::vector<float*> pointers;

  explicit Batch(Rng& rng) {
    for (int i = 0; i < kBatch; ++i) {
      values.push_back(random_positive(rng, kElements));
      pointers.push_back(buffers.emplace_back(values.back()).get());
    }
  }
};

static double run(int reps) {
  Rng rng(16);
  const Batch a(rng), b(rng), c(rng);
  DeviceBuffer<float*> d_as(a.pointers), d_bs(b.pointers), d_cs(c.pointers);

  const dim3 block(32, 8);
  const dim3 grid(ceil_div(kSize, block.x), ceil_div(kSize, block.y), kBatch);
  auto step = [&] {
    for (int i = 0; i < kLaunches; ++i) {
      multiply<<<grid, block>>>(d_as.get(), d_bs.get(), d_cs.get(), kSize);
    }
  };
  run_once(step);

  for (int matrix : sample_indices(rng, kBatch, 32)) {
    const std::vector<float> got = c.buffers[matrix].download();
    for (int index = 0; index < kElements; ++index) {
      double want = 0.0;
      for (int i = 0; i < kSize; ++i) {
        want += double{a.values[matrix][index / kSize * kSize + i]} *
                b.values[matrix][i * kSize + index % kSize];
      }
      expect_near("c", size_t{kElements} * matrix + index, got[index], want, 1e-5);
    }
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("batched_matmul", run, argc, argv); }
