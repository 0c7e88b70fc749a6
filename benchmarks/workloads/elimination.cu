// Gaussian elimination: two launches a column, so that no two launches have the same arguments.
#include "workload.h"

constexpr int kSize = 1000;
constexpr int kThreads = 256;

__global__ void scale_column(float* a, int n, int pivot) {
  const int row = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) a[row * n + pivot] /= a[pivot * n + pivot];
}

__global__ void update_rest(float* a, int n, int pivot) {
  const int col = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  const int row = pivot + 1 + blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && col < n) a[row * n + col] -= a[row * n + pivot] * a[pivot * n + col];
}

static double run(int reps) {
  // A dominant diagonal needs no pivoting.
  Rng rng(18);
  std::vector<float> a = random_signed(rng, kSize * kSize, 1.0f);
  for (int i = 0; i < kSize; ++i) a[i * kSize + i] = kSize;
  DeviceBuffer<float> d_a(a), d_lu(a.size());

  const dim3 block(32, 8);
  auto step = [&] {
    CHECK(cudaMemcpyAsync(d_lu.get(), d_a.get(), d_a.bytes(), cudaMemcpyDeviceToDevice));
    for (int pivot = 0; pivot < kSize - 1; ++pivot) {
      const int rest = kSize - 1 - pivot;
      scale_column<<<ceil_div(rest, kThreads), kThreads>>>(d_lu.get(), kSize, pivot);
      const dim3 grid(ceil_div(rest, block.x), ceil_div(rest, block.y));
      update_rest<<<grid, block>>>(d_lu.get(), kSize, pivot);
    }
  };
  run_once(step);

  // The lower factor, with ones on its diagonal, times the upper one gives the matrix back.
  const std::vector<float> lu = d_lu.download();
  for (int index : sample_indices(rng, kSize * kSize, 4096)) {
    const int row = index / kSize, col = index % kSize;
    double product = 0.0;
    for (int i = 0; i <= std::min(row, col); ++i) {
      product += (i == row ? 1.0 : lu[row * kSize + i]) * lu[i * kSize + col];
    }
    expect_near("a", index, product, a[index], 1e-4, 1e-4);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("elimination", run, argc, argv); }
