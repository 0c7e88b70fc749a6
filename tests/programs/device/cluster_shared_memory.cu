// Reads and updates the other block's shared memory in a cluster; nothing is wrong.
// REQUIRES: sm_90
#include "program.h"

__device__ void syncCluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__global__ void exchange(int* out) {
  __shared__ int tile[32];
  tile[threadIdx.x] = 100 * blockIdx.x + threadIdx.x;
  syncCluster();
  int* other = nullptr;
  asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(tile), "r"(1 - blockIdx.x));
  const int seen = other[31 - threadIdx.x];
  syncCluster();
  atomicAdd(other + threadIdx.x, seen);
  syncCluster();
  out[32 * blockIdx.x + threadIdx.x] = tile[threadIdx.x];
}

int main() {
  int* out = deviceZeros<int>(64);
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{{2}, {32}, 0, nullptr, &cluster, 1};
  check(cudaLaunchKernelEx(&config, exchange, out));
  failures += readBack(out + 3) != 31 || readBack(out + 35) != 231;
  return failures != 0 ? 1 : 0;
}
