// Allocates, launches and frees from four host threads at once, all reading one common buffer;
// nothing is wrong.
// FLAGS: -pthread
#include <cuda_runtime.h>
#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>

static std::atomic<int> failures{0};
static void check(cudaError_t e) {
  if (e == cudaSuccess) return;
  std::printf("CUDA error: %s\n", cudaGetErrorString(e));
  ++failures;
}

__global__ void offset_copy(const int* common, int* out, int n, int offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = common[i] + offset;
}

static void work(int id, const int* common) {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int round = 0; round < 100; ++round) {
    const int n = 1 + (id * 1009 + round * 331) % 4096, offset = id * 1000 + round;
    const bool pooled = round % 3 == 0;
    int* out = nullptr;
    check(pooled ? cudaMallocAsync(&out, n * sizeof(int), stream)
                 : cudaMalloc(&out, n * sizeof(int)));
    offset_copy<<<(n + 127) / 128, 128, 0, stream>>>(common, out, n, offset);
    check(cudaGetLastError());
    std::vector<int> h(n);
    check(cudaMemcpyAsync(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    for (int i = 0; i < n; ++i)
      if (h[i] != i + offset) ++failures;
    check(pooled ? cudaFreeAsync(out, stream) : cudaFree(out));
  }
  check(cudaStreamSynchronize(stream));
  check(cudaStreamDestroy(stream));
}

int main() {
  std::vector<int> h(4096);
  for (int i = 0; i < 4096; ++i) h[i] = i;
  int* common = nullptr;
  check(cudaMalloc(&common, h.size() * sizeof(int)));
  check(cudaMemcpy(common, h.data(), h.size() * sizeof(int), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
  std::vector<std::thread> threads;
  for (int id = 0; id < 4; ++id) threads.emplace_back(work, id, common);
  for (std::thread& t : threads) t.join();
  check(cudaFree(common));
  return failures ? 1 : 0;
}
