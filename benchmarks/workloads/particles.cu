// Particles in a grid: indices computed from floats, a bilinear gather and an atomic scatter.
#include "workload.h"

constexpr int kParticles = 8'000'009;
constexpr int kSide = 1024;
constexpr int kThreads = 256;
constexpr int kLaunches = 6;

// Positions lie in [0, side - 1).
__host__ __device__ inline float interpolate(const float* field, int side, float2 position) {
  const int x = static_cast<int>(position.x), y = static_cast<int>(position.y);
  const float u = position.x - x, v = position.y - y;
  const float* corner = field + y * side + x;
  return (1 - v) * ((1 - u) * corner[0] + u * corner[1]) +
         v * ((1 - u) * corner[side] + u * corner[side + 1]);
}

__global__ void sample_and_count(const float2* __restrict__ positions, int n,
                                 const float* __restrict__ field, int side,
                                 float* __restrict__ samples, int* counts) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float2 position = positions[i];
  samples[i] = interpolate(field, side, position);
  atomicAdd(&counts[static_cast<int>(position.y) * side + static_cast<int>(position.x)], 1);
}

static double run(int reps) {
  Rng rng(19);
  const std::vector<float> field = random_positive(rng, kSide * kSide);
  std::vector<float2> positions(kParticles);
  std::vector<int> want(field.size());
  for (float2& position : positions) {
    position = {rng.uniform(0, kSide - 1.5f), rng.uniform(0, kSide - 1.5f)};
    want[static_cast<int>(position.y) * kSide + static_cast<int>(position.x)] += kLaunches;
  }
  DeviceBuffer<float2> d_positions(positions);
  DeviceBuffer<float> d_field(field), d_samples(kParticles);
  DeviceBuffer<int> d_counts(want.size());

  auto step = [&] {
    CHECK(cudaMemsetAsync(d_counts.get(), 0, d_counts.bytes()));
    for (int i = 0; i < kLaunches; ++i) {
      sample_and_count<<<ceil_div(kParticles, kThreads), kThreads>>>(
          d_positions.get(), kParticles, d_field.get(), kSide, d_samples.get(), d_counts.get());
    }
  };
  run_once(step);

  const std::vector<int> counts = d_counts.download();
  for (size_t i = 0; i < want.size(); ++i) expect_equal("counts", i, counts[i], want[i]);
  const std::vector<float> samples = d_samples.download();
  for (int i : sample_indices(rng, kParticles, 1 << 18)) {
    expect_near("samples", i, samples[i], interpolate(field.data(), kSide, positions[i]), 1e-5);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("particles", run, argc, argv); }
