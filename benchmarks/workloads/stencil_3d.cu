// 3-D 7-point stencil on a periodic grid: a flat index split by division, sizes in a struct.
#include "workload.h"

constexpr int kThreads = 256;
constexpr int kLaunches = 10;

struct Grid {
  float* cells;
  int nx, ny, nz;

  __host__ __device__ int size() const { return nx * ny * nz; }
  __host__ __device__ float at(int x, int y, int z) const { return cells[(z * ny + y) * nx + x]; }

  __host__ __device__ float neighbour_sum(int index) const {
    const int x = index % nx, y = index / nx % ny, z = index / (nx * ny);
    return at(x == 0 ? nx - 1 : x - 1, y, z) + at(x + 1 == nx ? 0 : x + 1, y, z) +
           at(x, (y + ny - 1) % ny, z) + at(x, (y + 1) % ny, z) + at(x, y, z > 0 ? z - 1 : nz - 1) +
           at(x, y, z < nz - 1 ? z + 1 : 0);
  }
};

__global__ void laplacian(Grid in, float* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < in.size()) out[i] = in.neighbour_sum(i) - 6.0f * in.cells[i];
}

static double run(int reps) {
  Rng rng(17);
  Grid host{nullptr, 260, 250, 255};
  std::vector<float> cells = random_positive(rng, host.size());
  host.cells = cells.data();
  DeviceBuffer<float> d_cells(cells), d_out(cells.size());
  const Grid device{d_cells.get(), host.nx, host.ny, host.nz};

  auto step = [&] {
    for (int i = 0; i < kLaunches; ++i) {
      laplacian<<<ceil_div(host.size(), kThreads), kThreads>>>(device, d_out.get());
    }
  };
  run_once(step);

  const std::vector<float> got = d_out.download();
  for (int i : sample_indices(rng, host.size(), 1 << 20)) {
    expect_near("out", i, got[i], host.neighbour_sum(i) - 6.0 * cells[i], 0.0, 1e-5);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("stencil_3d", run, argc, argv); }
