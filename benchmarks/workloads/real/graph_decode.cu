// One token of a transformer decoder: a CUDA graph of 96 small kernels, replayed. The position is
// read from device memory. NO_GRAPH=1 launches the same kernels one by one.
#include <cuda_fp16.h>

#include "workload.h"

#ifdef SMALL
constexpr int kLayers = 2, kDim = 256, kFfn = 512, kTokens = 1;
#else
constexpr int kLayers = 12, kDim = 1024, kFfn = 2816, kTokens = 8;
#endif
constexpr int kHead = 64, kHeads = kDim / kHead, kContext = 256, kPosition = 200;

__device__ inline float warp_sum(float v) {
  for (int o = 16; o > 0; o /= 2) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

__device__ inline float block_sum(float v, float* partial) {
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : 0.0f);
}

__global__ void rms_norm(const float* __restrict__ x, const float* __restrict__ gain,
                         float* __restrict__ y, int n) {
  __shared__ float partial[32];
  float s = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) s += x[i] * x[i];
  const float scale = rsqrtf(block_sum(s, partial) / n + 1e-5f);
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i] * scale * gain[i];
}

__device__ inline float row_dot(const __half* __restrict__ w, const float* __restrict__ x, int n) {
  float s = 0.0f;
#pragma unroll 4
  for (int i = threadIdx.x % 32 * 8; i < n; i += 256) {
    const uint4 raw = *reinterpret_cast<const uint4*>(w + i);
    const float4 a = *reinterpret_cast<const float4*>(x + i);
    const float4 b = *reinterpret_cast<const float4*>(x + i + 4);
    const __half2* h = reinterpret_cast<const __half2*>(&raw);
    const float2 p = __half22float2(h[0]), q = __half22float2(h[1]);
    const float2 r = __half22float2(h[2]), t = __half22float2(h[3]);
    s += p.x * a.x + p.y * a.y + q.x * a.z + q.y * a.w;
    s += r.x * b.x + r.y * b.y + t.x * b.z + t.y * b.w;
  }
  return warp_sum(s);
}

__global__ void gemv(const __half* __restrict__ w, const float* __restrict__ x,
                     const float* residual, float* y, int rows, int n) {
  const int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (row >= rows) return;
  const float s = row_dot(w + size_t(row) * n, x, n);
  if (threadIdx.x % 32 == 0) y[row] = residual ? residual[row] + s : s;
}

__global__ void gated_gemv(const __half* __restrict__ w, const float* __restrict__ x,
                           float* __restrict__ y, int rows, int n) {
  const int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (row >= rows) return;
  const float g = row_dot(w + size_t(row) * n, x, n);
  const float u = row_dot(w + size_t(rows + row) * n, x, n);
  if (threadIdx.x % 32 == 0) y[row] = g / (1.0f + __expf(-g)) * u;
}

__global__ void rotate_and_append(float* qkv, const float2* __restrict__ angles,
                                  const int* __restrict__ position, float* keys, float* values,
                                  int dim) {
  const int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x), p = *position;
  if (i >= dim) return;
  const float2 a = angles[p * (kHead / 2) + i % kHead / 2];
  const float q0 = qkv[i], q1 = qkv[i + 1], k0 = qkv[dim + i], k1 = qkv[dim + i + 1];
  qkv[i] = q0 * a.x - q1 * a.y;
  qkv[i + 1] = q0 * a.y + q1 * a.x;
  keys[p * dim + i] = k0 * a.x - k1 * a.y;
  keys[p * dim + i + 1] = k0 * a.y + k1 * a.x;
  values[p * dim + i] = qkv[2 * dim + i];
  values[p * dim + i + 1] = qkv[2 * dim + i + 1];
}

__global__ void attend(const float* __restrict__ q, const float* __restrict__ keys,
                       const float* __restrict__ values, const int* __restrict__ position,
                       float* __restrict__ out, int dim) {
  __shared__ float weight[kContext], partial[32], part[4][kHead];
  const int length = *position + 1, base = blockIdx.x * kHead;
  float total = 0.0f;
  for (int t = threadIdx.x; t < length; t += blockDim.x) {
    const float4* k = reinterpret_cast<const float4*>(keys + t * dim + base);
    const float4* u = reinterpret_cast<const float4*>(q + base);
    float s = 0.0f;
#pragma unroll
    for (int d = 0; d < kHead / 4; ++d) {
      const float4 a = k[d], b = u[d];
      s += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    total += weight[t] = __expf(s * 0.125f);
  }
  total = block_sum(total, partial);
  const int d = threadIdx.x % kHead, group = threadIdx.x / kHead;
  float s = 0.0f;
#pragma unroll 8
  for (int t = group; t < length; t += 4) s += weight[t] * values[t * dim + base + d];
  part[group][d] = s;
  __syncthreads();
  if (group == 0) out[base + d] = (part[0][d] + part[1][d] + part[2][d] + part[3][d]) / total;
}

using Floats = std::vector<float>;

struct Matrix {
  Floats exact;
  std::vector<__half> packed;
  // Entries come from 256 values that a half holds exactly.
  Matrix(Rng& rng, size_t size) : exact(size), packed(size) {
    __half table[256];
    for (int i = 0; i < 256; ++i) table[i] = __float2half((i - 127.5f) / 4096);
    uint32_t bits = 0;
    for (size_t i = 0; i < size; ++i, bits >>= 8) {
      if (i % 4 == 0) bits = rng.next();
      exact[i] = (int(bits & 255) - 127.5f) / 4096;
      packed[i] = table[bits & 255];
    }
  }
  Floats times(const Floats& x) const {
    Floats y(exact.size() / x.size());
    for (size_t r = 0; r < y.size(); ++r) {
      float s[8] = {};
      for (size_t i = 0; i < x.size(); i += 8) {
        for (int j = 0; j < 8; ++j) s[j] += exact[r * x.size() + i + j] * x[i + j];
      }
      for (float v : s) y[r] += v;
    }
    return y;
  }
};

static Floats normalised(Floats x, const Floats& gain) {
  double s = 0;
  for (float v : x) s += v * v;
  for (int i = 0; i < kDim; ++i) x[i] *= gain[i] / std::sqrt(s / kDim + 1e-5);
  return x;
}

struct Layer {
  DeviceBuffer<__half> qkv, out, up, down;
  DeviceBuffer<float> keys, values;
};

static double run(int reps) {
  Rng rng(101);
  const Matrix w_qkv(rng, 3 * kDim * kDim), w_out(rng, kDim * kDim);
  const Matrix w_up(rng, 2 * kFfn * kDim), w_down(rng, kDim * kFfn);
  const Floats gain = random_positive(rng, kDim), input = random_signed(rng, kDim, 1.0f);
  Floats keys = random_signed(rng, kContext * kDim, 1.0f);
  Floats values = random_signed(rng, kContext * kDim, 1.0f);
  std::vector<float2> angles(kContext * kHead / 2);
  for (size_t i = 0; i < angles.size(); ++i) {
    const double a = i / (kHead / 2) * std::pow(1e4, -2.0 * (i % (kHead / 2)) / kHead);
    angles[i] = make_float2(std::cos(a), std::sin(a));
  }
  std::vector<Layer> layers;
  for (int l = 0; l < kLayers; ++l) {
    using H = DeviceBuffer<__half>;
    layers.push_back({H(w_qkv.packed), H(w_out.packed), H(w_up.packed), H(w_down.packed),
                      DeviceBuffer<float>(keys), DeviceBuffer<float>(values)});
  }
  DeviceBuffer<float> d_gain(gain), d_input(input), x(kDim), h(kDim), qkv(3 * kDim), ffn(kFfn);
  DeviceBuffer<float2> d_angles(angles);
  DeviceBuffer<int> position(std::vector<int>{kPosition});

  cudaStream_t s;
  CHECK(cudaStreamCreate(&s));
  auto token = [&] {
    const float* in = d_input.get();
    for (Layer& l : layers) {
      rms_norm<<<1, 256, 0, s>>>(in, d_gain.get(), h.get(), kDim);
      gemv<<<3 * kDim / 4, 128, 0, s>>>(l.qkv.get(), h.get(), nullptr, qkv.get(), 3 * kDim, kDim);
      rotate_and_append<<<kDim / 256, 128, 0, s>>>(qkv.get(), d_angles.get(), position.get(),
                                                   l.keys.get(), l.values.get(), kDim);
      attend<<<kHeads, 256, 0, s>>>(qkv.get(), l.keys.get(), l.values.get(), position.get(),
                                    h.get(), kDim);
      gemv<<<kDim / 4, 128, 0, s>>>(l.out.get(), h.get(), in, x.get(), kDim, kDim);
      rms_norm<<<1, 256, 0, s>>>(x.get(), d_gain.get(), h.get(), kDim);
      gated_gemv<<<kFfn / 4, 128, 0, s>>>(l.up.get(), h.get(), ffn.get(), kFfn, kDim);
      gemv<<<kDim / 4, 128, 0, s>>>(l.down.get(), ffn.get(), x.get(), x.get(), kDim, kFfn);
      in = x.get();
    }
  };
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  CHECK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
  token();
  CHECK(cudaStreamEndCapture(s, &graph));
  CHECK(cudaGraphInstantiate(&exec, graph, 0));
  const bool direct = std::getenv("NO_GRAPH");
  auto step = [&] {
    for (int t = 0; t < kTokens; ++t) {
      if (direct)
        token();
      else
        CHECK(cudaGraphLaunch(exec, s));
    }
  };
  run_once(step);

  Floats want = input;
  for (int l = 0; l < kLayers; ++l) {
    Floats v = w_qkv.times(normalised(want, gain)), mixed(kDim);
    for (int i = 0; i < 2 * kDim; i += 2) {
      const float2 a = angles[kPosition * (kHead / 2) + i % kHead / 2];
      const float p = v[i], q = v[i + 1];
      v[i] = p * a.x - q * a.y;
      v[i + 1] = p * a.y + q * a.x;
    }
    std::copy_n(&v[kDim], kDim, &keys[kPosition * kDim]);
    std::copy_n(&v[2 * kDim], kDim, &values[kPosition * kDim]);
    for (int base = 0; base < kDim; base += kHead) {
      float total = 0;
      for (int t = 0; t <= kPosition; ++t) {
        float dot = 0;
        for (int d = base; d < base + kHead; ++d) dot += v[d] * keys[t * kDim + d];
        const float w = std::exp(dot * 0.125f);
        total += w;
        for (int d = base; d < base + kHead; ++d) mixed[d] += w * values[t * kDim + d];
      }
      for (int d = base; d < base + kHead; ++d) mixed[d] /= total;
    }
    const Floats o = w_out.times(mixed);
    for (int i = 0; i < kDim; ++i) want[i] += o[i];
    Floats g = w_up.times(normalised(want, gain));
    for (int i = 0; i < kFfn; ++i) g[i] = g[i] / (1 + std::exp(-g[i])) * g[kFfn + i];
    g.resize(kFfn);
    const Floats down = w_down.times(g);
    for (int i = 0; i < kDim; ++i) want[i] += down[i];
  }
  const Floats got = x.download();
  for (int i = 0; i < kDim; ++i) expect_near("x", i, got[i], want[i], 1e-3, 2e-3);
  const double ms = median_ms(reps, step);
  CHECK(cudaGraphExecDestroy(exec));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaStreamDestroy(s));
  return ms;
}

int main(int argc, char** argv) { return workload_main("graph_decode", run, argc, argv); }
