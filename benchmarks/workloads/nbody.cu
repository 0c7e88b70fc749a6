// All-pairs n-body forces: a compute-bound inner loop over a shared tile with a partial last tile.
#include "workload.h"

constexpr int kBodies = 40'003;
constexpr int kThreads = 256;
constexpr float kSoftening = 0.01f;

// A body is its position and, in w, its mass.
__global__ void accelerate(const float4* __restrict__ bodies, float3* __restrict__ accelerations,
                           int n) {
  extern __shared__ float4 tile[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 self = bodies[min(i, n - 1)];

  float3 sum = {};
  for (int base = 0; base < n; base += blockDim.x) {
    const int count = min(static_cast<int>(blockDim.x), n - base);
    if (static_cast<int>(threadIdx.x) < count) tile[threadIdx.x] = bodies[base + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < count; ++j) {
      const float4 other = tile[j];
      const float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + kSoftening);
      const float pull = other.w * inverse * inverse * inverse;
      sum = {sum.x + dx * pull, sum.y + dy * pull, sum.z + dz * pull};
    }
    __syncthreads();
  }
  if (i < n) accelerations[i] = sum;
}

static double run(int reps) {
  Rng rng(15);
  std::vector<float4> bodies(kBodies);
  for (float4& body : bodies) {
    body = {rng.uniform(-1, 1), rng.uniform(-1, 1), rng.uniform(-1, 1), 1.0f / kBodies};
  }
  DeviceBuffer<float4> d_bodies(bodies);
  DeviceBuffer<float3> d_accelerations(kBodies);

  auto step = [&] {
    accelerate<<<ceil_div(kBodies, kThreads), kThreads, kThreads * sizeof(float4)>>>(
        d_bodies.get(), d_accelerations.get(), kBodies);
  };
  run_once(step);

  const std::vector<float3> got = d_accelerations.download();
  for (int i : sample_indices(rng, kBodies, 64)) {
    double x = 0.0, y = 0.0, z = 0.0;
    for (const float4& other : bodies) {
      const double dx = other.x - bodies[i].x, dy = other.y - bodies[i].y;
      const double dz = other.z - bodies[i].z;
      const double pull = other.w * std::pow(dx * dx + dy * dy + dz * dz + kSoftening, -1.5);
      x += dx * pull;
      y += dy * pull;
      z += dz * pull;
    }
    expect_near("x", i, got[i].x, x, 1e-3, 1e-4);
    expect_near("y", i, got[i].y, y, 1e-3, 1e-4);
    expect_near("z", i, got[i].z, z, 1e-3, 1e-4);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("nbody", run, argc, argv); }
