// Fills the device twice over, with frees in between, and uses every block through a loaded
// pointer. Build it with and without -fsanitize-cudamem, and compare how much each run gets. It
// needs the GPU to itself.
#include "workloads/workload.h"

__global__ void markEnds(char* const* blocks, const size_t* sizes, int* marked) {
  char* block = blocks[blockIdx.x];
  block[0] = block[sizes[blockIdx.x] - 1] = 1;
  atomicAdd(marked, 1);
}

int main() {
  constexpr size_t kMaxBlocks = 4096;
  const DeviceBuffer<char*> d_blocks(kMaxBlocks);
  const DeviceBuffer<size_t> d_sizes(kMaxBlocks);
  const DeviceBuffer<int> d_marked(1);
  for (const size_t largest : {size_t{1} << 30, size_t{64} << 20}) {
    std::vector<char*> blocks;
    std::vector<size_t> sizes;
    size_t totalBytes = 0;
    for (size_t size = largest; size >= (2 << 20) && blocks.size() < kMaxBlocks;) {
      char* block = nullptr;
      if (cudaMalloc(&block, size) != cudaSuccess) {
        if (cudaGetLastError() != cudaErrorMemoryAllocation) return 1;
        size /= 2;
        continue;
      }
      blocks.push_back(block);
      sizes.push_back(size);
      totalBytes += size;
    }
    const size_t count = blocks.size();
    CHECK(cudaMemcpy(d_blocks.get(), blocks.data(), count * sizeof(char*), cudaMemcpyDefault));
    CHECK(cudaMemcpy(d_sizes.get(), sizes.data(), count * sizeof(size_t), cudaMemcpyDefault));
    CHECK(cudaMemset(d_marked.get(), 0, sizeof(int)));
    markEnds<<<count, 1>>>(d_blocks.get(), d_sizes.get(), d_marked.get());
    CHECK(cudaGetLastError());
    expect_equal("marked", 0, d_marked.download()[0], static_cast<int>(count));
    std::printf("%zu MiB in %zu blocks of up to %zu MiB\n", totalBytes >> 20, count, largest >> 20);
    for (char* block : blocks) CHECK(cudaFree(block));
  }
}
