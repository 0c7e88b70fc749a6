// What the runtime costs on the host. Build it with and without -fsanitize-cudamem, with cudamem's
// include folder on the path both times, and compare the two outputs.
#include <cudamem.h>
#include <unistd.h>

#include <fstream>

#include "workloads/workload.h"

using Clock = std::chrono::steady_clock;

static double microsecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// The best of several rounds, for each call of `step`.
template <class Step>
static void print(const char* what, int steps, Step step) {
  double best = 1e30;
  for (int round = 0; round < 7; ++round) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < steps; ++i) step();
    CHECK(cudaDeviceSynchronize());
    best = std::min(best, microsecondsSince(start) / steps);
  }
  std::printf("%-52s %10.3f us\n", what, best);
}

static double residentMiB() {
  long total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * getpagesize() / 1048576.0;
}

static double usedMiB() {
  size_t free = 0, total = 0;
  CHECK(cudaMemGetInfo(&free, &total));
  return (total - free) / 1048576.0;
}

__global__ void fill(int* out) { out[threadIdx.x] = threadIdx.x; }

// Its pointer comes from memory, so the device's table must be up to date.
__global__ void fillThrough(int* volatile* slot, int* block) {
  *slot = block;
  (*slot)[threadIdx.x] = threadIdx.x;
}

__global__ void addToEach(int* const* blocks, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(blocks[i / 32 % count] + i % 32, 1);
}

static void allocationLoops(int** slot) {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  for (const bool isAsync : {false, true}) {
    for (const bool isLoaded : {false, true}) {
      char what[80];
      std::snprintf(what, sizeof what, "%s, launch%s, free",
                    isAsync ? "cudaMallocAsync" : "cudaMalloc",
                    isLoaded ? " with a loaded pointer" : "");
      print(what, 3000, [&] {
        int* block = nullptr;
        CHECK(isAsync ? cudaMallocAsync(&block, 4096, stream) : cudaMalloc(&block, 4096));
        if (isLoaded) {
          fillThrough<<<1, 32, 0, stream>>>(slot, block);
        } else {
          fill<<<1, 32, 0, stream>>>(block);
        }
        CHECK(isAsync ? cudaFreeAsync(block, stream) : cudaFree(block));
      });
    }
  }
}

static void poolMarks() {
  const DeviceBuffer<char> pool(64 << 20);
  unsigned next = 0;
  print("pool mark and release, for the two", 100'000, [&] {
    char* block = pool.get() + next++ % 1000 * 4096;
    cudamem_pool_alloc(block, 1000 + next % 7);
    cudamem_pool_free(block);
  });
}

static void flatMemory() {
  double afterWarmUp = 0;
  for (int pair = 0; pair < 1'000'000; ++pair) {
    if (pair == 200'000) afterWarmUp = residentMiB();
    const DeviceBuffer<int> block(32);
  }
  std::printf("%-52s %10.1f MiB\n", "host growth over a million allocate-free pairs",
              residentMiB() - afterWarmUp);
}

// The kernel always uses 1000 blocks, spread over all that are live.
static void manyAllocations() {
  constexpr int kUsed = 1000;
  const DeviceBuffer<int*> table(kUsed);
  const double before = usedMiB();
  std::vector<int*> blocks;
  for (const size_t live : {1000, 100'000, 1'000'000}) {
    while (blocks.size() < live) CHECK(cudaMalloc(&blocks.emplace_back(), 128));
    std::vector<int*> used;
    for (size_t i = 0; i < live; i += live / kUsed) used.push_back(blocks[i]);
    CHECK(cudaMemcpy(table.get(), used.data(), table.bytes(), cudaMemcpyHostToDevice));
    char what[80];
    std::snprintf(what, sizeof what, "kernel with %zu live allocations", live);
    print(what, 10, [&] { addToEach<<<1 << 16, 256>>>(table.get(), kUsed); });
    std::printf("%-52s %10.1f MiB\n", "  device memory that they take", usedMiB() - before);
  }
}

int main(int argc, char**) {
  const Clock::time_point start = Clock::now();
  const DeviceBuffer<int> buffer(32);
  fill<<<1, 32>>>(buffer.get());
  CHECK(cudaDeviceSynchronize());
  std::printf("%-52s %10.1f ms\n", "first allocation and launch", microsecondsSince(start) / 1000);
  std::printf("%-52s %10.1f MiB\n", "  device memory in use", usedMiB());
  if (argc > 1) return 0;  // For timing start-up and exit from outside.

  print("launch", 5000, [&] { fill<<<1, 32>>>(buffer.get()); });
  const DeviceBuffer<int*> slot(1);
  allocationLoops(slot.get());
  poolMarks();
  flatMemory();
  manyAllocations();
}
