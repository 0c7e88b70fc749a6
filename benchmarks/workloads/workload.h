// Shared support for the workloads: error checks, random data, device buffers and timing.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

#define CHECK(call)                                                      \
  do {                                                                   \
    const cudaError_t status_ = (call);                                  \
    if (status_ != cudaSuccess) {                                        \
      std::fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #call, \
                   cudaGetErrorString(status_));                         \
      std::exit(1);                                                      \
    }                                                                    \
  } while (0)

constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

// SplitMix64, so that a seed gives the same data with every compiler and standard library.
class Rng {
 public:
  explicit Rng(uint64_t seed) : state_(seed) {}

  uint32_t next() {
    uint64_t z = (state_ += 0x9e3779b97f4a7c15ull);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
    return static_cast<uint32_t>((z ^ (z >> 31)) >> 32);
  }
  // Uniform in [0, n).
  uint32_t below(uint32_t n) { return static_cast<uint32_t>(uint64_t{next()} * n >> 32); }
  // Uniform between lo and hi.
  float uniform(float lo, float hi) { return lo + (hi - lo) * ((next() >> 8) * 0x1p-24f); }

 private:
  uint64_t state_;
};

// Floats in [0.5, 1.5].
inline std::vector<float> random_positive(Rng& rng, size_t n) {
  std::vector<float> values(n);
  for (float& v : values) v = rng.uniform(0.5f, 1.5f);
  return values;
}

// Non-zero floats in [-limit, limit].
inline std::vector<float> random_signed(Rng& rng, size_t n, float limit) {
  std::vector<float> values(n);
  for (float& v : values) {
    do v = rng.uniform(-limit, limit);
    while (v == 0.0f);
  }
  return values;
}

// Unsigned integers from 1 to the largest value of T.
template <class T>
std::vector<T> random_unsigned(Rng& rng, size_t n) {
  std::vector<T> values(n);
  for (T& v : values) v = static_cast<T>(1 + rng.below(static_cast<T>(-1)));
  return values;
}

// Indices to verify in [0, n): the first, the last and count - 2 random ones.
inline std::vector<int> sample_indices(Rng& rng, int n, int count) {
  std::vector<int> indices{0, n - 1};
  for (int i = 2; i < count; ++i) indices.push_back(rng.below(n));
  return indices;
}

// Owns one cudaMalloc allocation of exactly size() elements.
template <class T>
class DeviceBuffer {
 public:
  explicit DeviceBuffer(size_t size) : size_(size) { CHECK(cudaMalloc(&data_, bytes())); }
  explicit DeviceBuffer(const std::vector<T>& host) : DeviceBuffer(host.size()) {
    CHECK(cudaMemcpy(data_, host.data(), bytes(), cudaMemcpyHostToDevice));
  }
  DeviceBuffer(DeviceBuffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() {
    if (data_) CHECK(cudaFree(data_));
  }

  T* get() const { return data_; }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  std::vector<T> download() const {
    std::vector<T> host(size_);
    CHECK(cudaMemcpy(host.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return host;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

inline int multiprocessor_count() {
  int device = 0, count = 0;
  CHECK(cudaGetDevice(&device));
  CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
  return count;
}

[[noreturn]] inline void mismatch(const char* what, size_t index, double got, double want) {
  std::printf("mismatch: %s[%zu] is %.10g, expected %.10g\n", what, index, got, want);
  std::exit(1);
}

inline void expect_equal(const char* what, size_t index, int64_t got, int64_t want) {
  if (got != want) mismatch(what, index, static_cast<double>(got), static_cast<double>(want));
}

// A NaN is a mismatch.
inline void expect_near(const char* what, size_t index, double got, double want, double rel_tol,
                        double abs_tol = 0.0) {
  if (!(std::fabs(got - want) <= abs_tol + rel_tol * std::fabs(want))) {
    mismatch(what, index, got, want);
  }
}

template <class Step>
void run_once(Step& step) {
  step();
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
}

template <class Step>
double median_ms(int reps, Step& step) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(reps);
  for (double& ms : times) {
    const Clock::time_point start = Clock::now();
    run_once(step);
    ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return (times[(reps - 1) / 2] + times[reps / 2]) / 2;
}

// run(reps) sets up, warms up, verifies, times, frees and returns the median step time.
inline int workload_main(const char* name, double (*run)(int), int argc, char** argv) {
  const int reps = argc > 1 ? std::atoi(argv[1]) : 15;
  if (reps < 1) {
    std::fprintf(stderr, "usage: %s [reps >= 1]\n", name);
    return 2;
  }
  std::printf("%s median_ms=%.4f\n", name, run(reps));
  return 0;
}
