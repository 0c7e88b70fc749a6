// Eight threads allocate, launch and free on 32 streams while kernels look pointers up; nothing is
// wrong.
// OPTIONS: quarantine_mb=4
// LEVELS: O2
#include <atomic>
#include <thread>
#include <vector>

#include "program.h"

__global__ void publish(int** slot, int* block) { *slot = block; }

__global__ void fillAndSum(int* const* slot, int count, unsigned long long* total) {
  int* block = *slot;
  for (int i = threadIdx.x; i < count; i += blockDim.x) block[i] = 1;
  __syncthreads();
  atomicAdd(total, block[count - 1]);
}

static bool work(int seed) {
  constexpr int kStreams = 4, kRounds = 300, kThreads = 32;
  cudaStream_t streams[kStreams];
  int** slots = nullptr;
  unsigned long long *total = nullptr, sum = 0;
  int errors = cudaMalloc(&slots, kStreams * sizeof *slots) | cudaMalloc(&total, sizeof sum);
  errors |= cudaMemset(total, 0, sizeof sum) | cudaDeviceSynchronize();
  for (cudaStream_t& stream : streams)
    errors |= cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (int round = 0; round < kRounds; ++round) {
    const int lane = round % kStreams, count = 1 + (round * 7919 + seed * 104729) % 5000;
    const bool isAsync = round % 10 != 0;
    int* block = nullptr;
    errors |= isAsync ? cudaMallocAsync(&block, count * sizeof(int), streams[lane])
                      : cudaMalloc(&block, count * sizeof(int));
    publish<<<1, 1, 0, streams[lane]>>>(slots + lane, block);
    fillAndSum<<<1, kThreads, 0, streams[lane]>>>(slots + lane, count, total);
    errors |= isAsync ? cudaFreeAsync(block, streams[lane]) : cudaFree(block);
  }
  for (cudaStream_t stream : streams)
    errors |= cudaStreamSynchronize(stream) | cudaStreamDestroy(stream);
  errors |= cudaMemcpy(&sum, total, sizeof sum, cudaMemcpyDeviceToHost);
  return errors == 0 && sum == kRounds * kThreads;
}

int main() {
  std::atomic<int> failed{0};
  std::vector<std::thread> threads;
  for (int seed = 0; seed < 8; ++seed) threads.emplace_back([&, seed] { failed += !work(seed); });
  for (std::thread& thread : threads) thread.join();
  return failed;
}
