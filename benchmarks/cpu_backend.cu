// Times checked kernels on the CPU backend against plain C++ loops on the same cores.
//
//   build/bin/clang++ -fsanitize-cudamem -O3 -pthread benchmarks/cpu_backend.cu -o cpu_backend
//   CUDAMEM_OPTIONS=backend=cpu ./cpu_backend
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <numeric>
#include <thread>
#include <vector>

constexpr int kElements = 16 << 20;
constexpr int kBlock = 256;
constexpr int kBlocks = kElements / kBlock;
constexpr int kSummedBlocks = kBlocks / 16;
constexpr int kRounds = 7;

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

// No proof covers the indexed load, so each one is tested.
__global__ void gather(const int* index, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[index[i]];
}

// Each thread passes nine barriers.
__global__ void sumBlocks(const int* values, int* sums) {
  __shared__ int partial[kBlock];
  partial[threadIdx.x] = values[blockIdx.x * kBlock + threadIdx.x];
  __syncthreads();
  for (int step = kBlock / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    __syncthreads();
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

// In milliseconds. Processor time, summed over the cores, means more on a busy machine.
struct Times {
  double elapsed = 1e300;
  double processor = 1e300;
};

template <class Step>
Times bestOf(int rounds, Step step) {
  Times best;
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t ticks = std::clock();
    step();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best.elapsed = std::min(best.elapsed, time.count());
    best.processor = std::min(best.processor, 1e3 * (std::clock() - ticks) / CLOCKS_PER_SEC);
  }
  return best;
}

// `loop` does the work of the blocks from its first argument up to its second.
template <class Loop>
void onAllCores(int blocks, Loop loop) {
  cpu_set_t usable;
  sched_getaffinity(0, sizeof usable, &usable);
  const int cores = CPU_COUNT(&usable);
  std::vector<std::thread> threads;
  for (int core = 0; core < cores; ++core) {
    threads.emplace_back(loop, blocks * core / cores, blocks * (core + 1) / cores);
  }
  for (std::thread& thread : threads) thread.join();
}

// Both sides start from a zeroed `out`, and must leave the same in it.
template <class T, class Launch, class Loop>
bool compare(const char* name, int blocks, T* out, Launch launch, Loop loop) {
  std::fill_n(out, kElements, 0);
  const Times plain = bestOf(kRounds, [&] { onAllCores(blocks, loop); });
  const std::vector<T> wanted(out, out + kElements);
  std::fill_n(out, kElements, 0);
  const Times checked = bestOf(kRounds, [&] {
    launch();
    cudaDeviceSynchronize();
  });
  const bool agrees = std::equal(wanted.begin(), wanted.end(), out);
  std::printf(
      "%-10s elapsed: loop %.2f ms, kernel %.2f ms; processor: loop %.2f ms, kernel %.2f ms%s\n",
      name, plain.elapsed, checked.elapsed, plain.processor, checked.processor,
      agrees ? "" : "  WRONG RESULT");
  return agrees;
}

template <class T>
T* newArray() {
  T* array = nullptr;
  if (cudaMallocManaged(&array, kElements * sizeof(T)) != cudaSuccess) std::exit(1);
  return array;
}

int main() {
  float* x = newArray<float>();
  float* y = newArray<float>();
  int* index = newArray<int>();
  int* sums = newArray<int>();
  for (int i = 0; i < kElements; ++i) {
    x[i] = i % 1000;
    index[i] = i * 5 % (1 << 20);
  }

  bool ok = compare(
      "saxpy", kBlocks, y, [=] { saxpy<<<kBlocks, kBlock>>>(kElements, 2, x, y); },
      [=](int first, int end) {
        for (int i = first * kBlock; i < end * kBlock; ++i) y[i] += 2 * x[i];
      });
  ok &= compare(
      "gather", kBlocks, y, [=] { gather<<<kBlocks, kBlock>>>(index, x, y); },
      [=](int first, int end) {
        for (int i = first * kBlock; i < end * kBlock; ++i) y[i] = x[index[i]];
      });
  ok &= compare(
      "sumBlocks", kSummedBlocks, sums, [=] { sumBlocks<<<kSummedBlocks, kBlock>>>(index, sums); },
      [=](int first, int end) {
        for (int block = first; block < end; ++block) {
          sums[block] = std::accumulate(index + block * kBlock, index + (block + 1) * kBlock, 0);
        }
      });
  return ok ? 0 : 1;
}
