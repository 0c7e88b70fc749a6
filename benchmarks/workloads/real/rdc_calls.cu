// Separate compilation, as in a finite-element code: the kernel calls library functions that are
// not inlined, and passes them pointers to global memory and to its own arrays.
// FLAGS: -fgpu-rdc
#include "workload.h"

#ifdef SMALL
constexpr int kSide = 8, kLaunches = 1;
#else
constexpr int kSide = 80, kLaunches = 4;
#endif
constexpr int kElements = kSide * kSide * kSide, kEdge = kSide + 1, kNodes = kEdge * kEdge * kEdge;

#define LIBRARY __host__ __device__ __attribute__((noinline))

LIBRARY void gather(const float* field, const int* nodes, int components, float* out) {
  for (int a = 0; a < 8; ++a) {
    for (int c = 0; c < components; ++c) out[a * components + c] = field[nodes[a] * components + c];
  }
}

// Turns the shape functions' reference gradients into physical ones, and returns the determinant.
LIBRARY float gradients(const float* corners, const float* reference, float* physical) {
  float j[3][3] = {};
#pragma unroll
  for (int a = 0; a < 8; ++a) {
#pragma unroll
    for (int k = 0; k < 9; ++k)
      j[k / 3][k % 3] += reference[a * 3 + k / 3] * corners[a * 3 + k % 3];
  }
  float cofactor[3][3];
#pragma unroll
  for (int k = 0; k < 9; ++k) {
    const int r = k / 3, c = k % 3;
    cofactor[r][c] = j[(r + 1) % 3][(c + 1) % 3] * j[(r + 2) % 3][(c + 2) % 3] -
                     j[(r + 1) % 3][(c + 2) % 3] * j[(r + 2) % 3][(c + 1) % 3];
  }
  const float det = j[0][0] * cofactor[0][0] + j[0][1] * cofactor[0][1] + j[0][2] * cofactor[0][2];
  const float inverse = 1.0f / det;
#pragma unroll
  for (int a = 0; a < 8; ++a) {
    const float x = reference[a * 3], y = reference[a * 3 + 1], z = reference[a * 3 + 2];
#pragma unroll
    for (int c = 0; c < 3; ++c)
      physical[a * 3 + c] =
          (cofactor[0][c] * x + cofactor[1][c] * y + cofactor[2][c] * z) * inverse;
  }
  return det;
}

LIBRARY float conductivity(const float* table, int size, float temperature) {
  const float at = fminf(fmaxf(temperature * 0.5f, 0.0f), 0.999f) * (size - 1);
  const int i = static_cast<int>(at);
  return table[i] + (at - i) * (table[i + 1] - table[i]);
}

struct Mesh {
  const float *coordinates, *temperature, *reference, *table;
  const int* nodes;
  int elements, table_size;
};

__host__ __device__ inline float element_energy(const Mesh& mesh, int e) {
  float corners[24], t[8], physical[24], energy = 0.0f;
  gather(mesh.coordinates, mesh.nodes + 8 * e, 3, corners);
  gather(mesh.temperature, mesh.nodes + 8 * e, 1, t);
  for (int q = 0; q < 8; ++q) {
    const float det = gradients(corners, mesh.reference + 24 * q, physical);
    float g[3] = {};
    for (int k = 0; k < 24; ++k) g[k % 3] += physical[k] * t[k / 3];
    energy += conductivity(mesh.table, mesh.table_size, t[q]) * det *
              (g[0] * g[0] + g[1] * g[1] + g[2] * g[2]);
  }
  return energy;
}

__global__ void energies(Mesh mesh, float* out) {
  const int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e < mesh.elements) out[e] = element_energy(mesh, e);
}

static double run(int reps) {
  Rng rng(111);
  std::vector<float> coordinates, reference;
  for (int i = 0; i < kNodes; ++i) {
    for (int v : {i % kEdge, i / kEdge % kEdge, i / kEdge / kEdge})
      coordinates.push_back(v + rng.uniform(-0.1f, 0.1f));
  }
  std::vector<int> nodes;
  for (int e = 0; e < kElements; ++e) {
    const int first = (e / kSide / kSide * kEdge + e / kSide % kSide) * kEdge + e % kSide;
    for (int a = 0; a < 8; ++a)
      nodes.push_back(first + (a / 4 * kEdge + a / 2 % 2) * kEdge + a % 2);
  }
  auto sign = [](int corner, int axis) { return corner >> axis % 3 & 1 ? 1.0f : -1.0f; };
  for (int k = 0; k < 8 * 24; ++k) {
    const int q = k / 24, a = k / 3 % 8, c = k % 3;
    reference.push_back(0.125f * sign(a, c) * (1 + 0.57735f * sign(a, c + 1) * sign(q, c + 1)) *
                        (1 + 0.57735f * sign(a, c + 2) * sign(q, c + 2)));
  }
  const auto temperature = random_positive(rng, kNodes), table = random_positive(rng, 64);
  DeviceBuffer<float> d_coordinates(coordinates), d_temperature(temperature),
      d_reference(reference);
  DeviceBuffer<float> d_table(table), out(kElements);
  DeviceBuffer<int> d_nodes(nodes);
  const Mesh device{d_coordinates.get(),
                    d_temperature.get(),
                    d_reference.get(),
                    d_table.get(),
                    d_nodes.get(),
                    kElements,
                    64};
  auto step = [&] {
    for (int i = 0; i < kLaunches; ++i)
      energies<<<ceil_div(kElements, 128), 128>>>(device, out.get());
  };
  run_once(step);

  const Mesh host{coordinates.data(),
                  temperature.data(),
                  reference.data(),
                  table.data(),
                  nodes.data(),
                  kElements,
                  64};
  const auto got = out.download();
  for (int e : sample_indices(rng, kElements, 2000))
    expect_near("energy", e, got[e], element_energy(host, e), 1e-3);
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("rdc_calls", run, argc, argv); }
