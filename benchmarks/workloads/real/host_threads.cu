// A server with four host threads, each with a stream. A request has its own length, and is an
// upload, three short kernels and a download; a thread waits for an event after every eighth.
// FLAGS: -pthread
#include <thread>

#include "workload.h"

#ifdef SMALL
constexpr int kRequests = 8;
#else
constexpr int kRequests = 200;
#endif
constexpr int kThreads = 4, kMaxTokens = 128, kWidth = 256, kVocabulary = 4096;

__global__ void embed(const int* __restrict__ tokens, const float* __restrict__ table,
                      float* __restrict__ x, int n, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n * width) x[i] = table[tokens[i / width] * width + i % width];
}

__global__ void activate(float* x, const float* __restrict__ bias, int n, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n * width) x[i] = fmaxf(x[i] + bias[i % width], 0.0f);
}

__global__ void pool(const float* __restrict__ x, float* __restrict__ out, int n, int width) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= width) return;
  float s = 0.0f;
  for (int row = 0; row < n; ++row) s += x[row * width + column];
  out[column] = s / n;
}

struct Worker {
  DeviceBuffer<int> tokens{kMaxTokens};
  DeviceBuffer<float> x{kMaxTokens * kWidth}, out{kWidth};
  int* inbox;
  float* outbox;
  int lengths[kRequests];
  cudaStream_t stream;
  cudaEvent_t done;
};

static double run(int reps) {
  Rng rng(110);
  const auto table = random_signed(rng, kVocabulary * kWidth, 1.0f),
             bias = random_signed(rng, kWidth, 0.5f);
  DeviceBuffer<float> d_table(table), d_bias(bias);
  std::vector<Worker> workers(kThreads);
  for (Worker& w : workers) {
    CHECK(cudaMallocHost(&w.inbox, kRequests * kMaxTokens * sizeof(int)));
    CHECK(cudaMallocHost(&w.outbox, kRequests * kWidth * sizeof(float)));
    CHECK(cudaStreamCreateWithFlags(&w.stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&w.done, cudaEventDisableTiming));
    for (int i = 0; i < kRequests * kMaxTokens; ++i) w.inbox[i] = rng.below(kVocabulary);
    for (int& n : w.lengths) n = 1 + rng.below(kMaxTokens);
  }
  CHECK(cudaDeviceSynchronize());
  auto serve = [&](Worker& w) {
    for (int r = 0; r < kRequests; ++r) {
      const int n = w.lengths[r], blocks = ceil_div(n * kWidth, 256);
      CHECK(cudaMemcpyAsync(w.tokens.get(), w.inbox + r * kMaxTokens, n * sizeof(int),
                            cudaMemcpyHostToDevice, w.stream));
      embed<<<blocks, 256, 0, w.stream>>>(w.tokens.get(), d_table.get(), w.x.get(), n, kWidth);
      activate<<<blocks, 256, 0, w.stream>>>(w.x.get(), d_bias.get(), n, kWidth);
      pool<<<kWidth / 64, 64, 0, w.stream>>>(w.x.get(), w.out.get(), n, kWidth);
      CHECK(cudaGetLastError());
      CHECK(cudaMemcpyAsync(w.outbox + r * kWidth, w.out.get(), w.out.bytes(),
                            cudaMemcpyDeviceToHost, w.stream));
      if (r % 8 == 7) {
        CHECK(cudaEventRecord(w.done, w.stream));
        CHECK(cudaEventSynchronize(w.done));
      }
    }
  };
  auto step = [&] {
    std::vector<std::thread> threads;
    for (Worker& w : workers) threads.emplace_back(serve, std::ref(w));
    for (std::thread& t : threads) t.join();
  };
  run_once(step);

  for (Worker& w : workers) {
    for (int at : sample_indices(rng, kRequests * kWidth, 1000)) {
      const int r = at / kWidth, column = at % kWidth;
      double want = 0;
      for (int t = 0; t < w.lengths[r]; ++t)
        want += std::max(table[w.inbox[r * kMaxTokens + t] * kWidth + column] + bias[column], 0.0f);
      expect_near("out", at, w.outbox[at], want / w.lengths[r], 1e-4, 1e-6);
    }
  }
  const double ms = median_ms(reps, step);
  for (Worker& w : workers) {
    CHECK(cudaFreeHost(w.inbox));
    CHECK(cudaFreeHost(w.outbox));
    CHECK(cudaEventDestroy(w.done));
    CHECK(cudaStreamDestroy(w.stream));
  }
  return ms;
}

int main(int argc, char** argv) { return workload_main("host_threads", run, argc, argv); }
