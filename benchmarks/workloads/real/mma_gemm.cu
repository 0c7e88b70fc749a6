// A half-precision tensor-core product C = A * B^T near the register limit: cp.async into two
// swizzled stages, ldmatrix into two sets of fragments, and mma. IN_GRAPH=1 replays it from a
// graph.
#include <cuda_fp16.h>

#include "workload.h"

constexpr int kM = 4000, kN = 4096, kK = 2048, kLaunches = 8;
constexpr int kTile = 128, kDepth = 64, kTileBytes = kTile * kDepth * 2, kShared = 4 * kTileBytes;

__device__ inline void copy_async(uint32_t to, const void* from, bool valid) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(valid ? 16 : 0));
}

__device__ inline void load_matrices(uint32_t (&r)[4], uint32_t from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(from));
}

__device__ inline void multiply(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The byte offset of a 16-byte chunk in a tile with rows of 128 bytes.
__device__ inline uint32_t swizzled(int row, int chunk) {
  return row * 128 + (chunk ^ (row & 7)) * 16;
}

// Four warps, each with 64x64 of the result.
__global__ void __launch_bounds__(128, 2)
    gemm(const __half* __restrict__ a, const __half* __restrict__ b, float* __restrict__ c, int m,
         int n, int k) {
  extern __shared__ __align__(128) unsigned char stages[];
  const uint32_t base = static_cast<uint32_t>(__cvta_generic_to_shared(stages));
  const int lane = threadIdx.x % 32, warp_m = threadIdx.x / 64 * 64,
            warp_n = threadIdx.x / 32 % 2 * 64;
  const int m0 = blockIdx.y * kTile, n0 = blockIdx.x * kTile;

  auto fetch = [&](int stage, int k0) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = i * 16 + threadIdx.x / 8, chunk = threadIdx.x % 8;
      const uint32_t to = base + stage * 2 * kTileBytes + swizzled(row, chunk);
      copy_async(to, a + size_t(min(m0 + row, m - 1)) * k + k0 + chunk * 8, m0 + row < m);
      copy_async(to + kTileBytes, b + size_t(n0 + row) * k + k0 + chunk * 8, true);
    }
    asm volatile("cp.async.commit_group;");
  };

  float sum[4][8][4] = {};
  uint32_t fa[2][4][4], fb[2][4][4];
  fetch(0, 0);
  for (int k0 = 0, stage = 0; k0 < k; k0 += kDepth, stage ^= 1) {
    asm volatile("cp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    if (k0 + kDepth < k) fetch(stage ^ 1, k0 + kDepth);
    const uint32_t tile = base + stage * 2 * kTileBytes;
    auto fragments = [&](int s) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        load_matrices(fa[s % 2][i],
                      tile + swizzled(warp_m + i * 16 + lane % 16, 2 * s + lane / 16));
        load_matrices(fb[s % 2][i], tile + kTileBytes +
                                        swizzled(warp_n + i * 16 + lane / 16 * 8 + lane % 8,
                                                 2 * s + lane / 8 % 2));
      }
    };
    fragments(0);
#pragma unroll
    for (int s = 0; s < kDepth / 16; ++s) {
      if (s + 1 < kDepth / 16) fragments(s + 1);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          multiply(sum[i][j], fa[s % 2][i], fb[s % 2][j / 2][j % 2 * 2],
                   fb[s % 2][j / 2][j % 2 * 2 + 1]);
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int row = m0 + warp_m + i * 8 + lane / 4;
    if (row >= m) continue;
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      *reinterpret_cast<float2*>(c + size_t(row) * n + n0 + warp_n + j * 8 + lane % 4 * 2) =
          make_float2(sum[i / 2][j][i % 2 * 2], sum[i / 2][j][i % 2 * 2 + 1]);
    }
  }
}

static double run(int reps) {
  Rng rng(106);
  __half table[16];
  for (int i = 0; i < 16; ++i) table[i] = __float2half((i - 7.5f) / 8);
  std::vector<__half> a(kM * kK), b(kN * kK);
  for (__half& v : a) v = table[rng.next() % 16];
  for (__half& v : b) v = table[rng.next() % 16];
  DeviceBuffer<__half> d_a(a), d_b(b);
  DeviceBuffer<float> c(size_t{kM} * kN);
  CHECK(cudaFuncSetAttribute(gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, kShared));
  cudaStream_t s;
  CHECK(cudaStreamCreate(&s));
  auto launches = [&] {
    for (int i = 0; i < kLaunches; ++i) {
      gemm<<<dim3(kN / kTile, ceil_div(kM, kTile)), 128, kShared, s>>>(d_a.get(), d_b.get(),
                                                                       c.get(), kM, kN, kK);
    }
  };
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  if (std::getenv("IN_GRAPH")) {
    CHECK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    launches();
    CHECK(cudaStreamEndCapture(s, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CHECK(cudaGraphDestroy(graph));
  }
  auto step = [&] {
    if (exec)
      CHECK(cudaGraphLaunch(exec, s));
    else
      launches();
  };
  run_once(step);

  const auto got = c.download();
  for (int at : sample_indices(rng, kM * kN, 500)) {
    double want = 0;
    for (int i = 0; i < kK; ++i)
      want += __half2float(a[at / kN * kK + i]) * __half2float(b[at % kN * kK + i]);
    expect_near("c", at, got[at], want, 1e-4, 1e-3);
  }
  const double ms = median_ms(reps, step);
  if (exec) CHECK(cudaGraphExecDestroy(exec));
  CHECK(cudaStreamDestroy(s));
  return ms;
}

int main(int argc, char** argv) { return workload_main("mma_gemm", run, argc, argv); }
