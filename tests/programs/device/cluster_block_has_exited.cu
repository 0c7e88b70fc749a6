// Runs past an array in another block's shared memory, and reads it after that block has exited.
// REQUIRES: sm_90
// REPORT: block 0 of the cluster has exited
#include <cooperative_groups.h>

#include "program.h"

__global__ void __cluster_dims__(2, 1, 1) overrun(int beyond, int* out) {
  __shared__ int tile[32];
  const auto cluster = cooperative_groups::this_cluster();
  const unsigned other = 1 - cluster.block_rank();
  tile[threadIdx.x] = blockIdx.x;
  cluster.sync();
  const int* theirs = cluster.map_shared_rank(tile, other);
  int sum = theirs[threadIdx.x + beyond];  // EXPECT kind=out-of-bounds space=shared allocation.size=128

  auto offset = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(offset) : "r"(other));
  offset += 4 * (threadIdx.x + beyond);
  int value = 0;
  asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(value) : "r"(offset));  // EXPECT size=4
  out[blockIdx.x] = sum + value;
  cluster.sync();
}

__global__ void __cluster_dims__(2, 1, 1) outlive(bool waits, volatile int* out) {
  __shared__ int ticket;
  const auto cluster = cooperative_groups::this_cluster();
  ticket = 5;
  cluster.sync();
  if (cluster.block_rank() == 0) {
    out[4] = 1;
  } else {
    while (out[4] == 0) {
    }
    for (const long long start = clock64(); clock64() - start < 200'000'000;) {
    }
    out[5] = *cluster.map_shared_rank(&ticket, 0);  // EXPECT kind=use-after-scope space=shared
  }
  if (waits) cluster.sync();
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(6);
  overrun<<<4, 32>>>(fixed ? 0 : 1, out);
  outlive<<<2, 32>>>(fixed, out);
  failures += readBack(out + 2) != 6 || readBack(out + 5) != 5;
  return failures != 0 ? 1 : 0;
}
