// Threads that exchange values, wait for each other or count on a warp's lockstep.
#include <cooperative_groups.h>

#include "../program.h"

namespace cg = cooperative_groups;

__device__ int wrong;

#define WANT(condition) \
  if (!(condition) && atomicAdd(&wrong, 1) == 0) printf("wrong: %s\n", #condition)

constexpr unsigned kAll = ~0U;

__global__ void warps() {
  const int lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
  WANT(__shfl_down_sync(kAll, lane, 3, 8) == (lane % 8 < 5 ? lane + 3 : lane));
  WANT(__shfl_sync(kAll, lane * 0.5, 9, 16) == (lane / 16 * 16 + 9) * 0.5);
  WANT(__match_any_sync(kAll, lane / 8) == 0xffU << lane / 8 * 8);
  WANT(__syncthreads_count(lane < 3) == 6);
  WANT(__syncthreads_and(lane != 5) == 0);
  if (lane % 2 == 0) {
    WANT(__ballot_sync(0x55555555, lane < 8) == 0x55);
  } else {
    WANT(__shfl_xor_sync(0xaaaaaaaa, lane, 2) == (lane ^ 2));
  }
  const auto tile = cg::tiled_partition<4>(cg::this_thread_block());
  WANT(tile.shfl(lane, 1) == lane / 4 * 4 + 1);
}

// Whichever lanes are together, each must get a slot of its own.
__global__ void aggregate(int* next, int* taken) {
  if (threadIdx.x % 3 != 0) return;
  const cg::coalesced_group active = cg::coalesced_threads();
  const int first = active.thread_rank() == 0 ? atomicAdd(next, active.size()) : 0;
  WANT(atomicAdd(&taken[active.shfl(first, 0) + active.thread_rank()], 1) == 0);
}

__global__ void lockstep() {
  __shared__ volatile int sums[64];
  const int t = threadIdx.x;
  sums[t] = t;
  __syncthreads();
  if (t >= 32) return;
#pragma unroll
  for (int step = 32; step > 0; step /= 2) sums[t] = sums[t] + sums[t + step];
  WANT(t != 0 || sums[0] == 2016);
}

// The first thread waits for the last, and warps meet at a barrier of their own.
__global__ void handOver() {
  __shared__ int turn, value;
  if (threadIdx.x == 0) turn = blockDim.x - 1;
  __syncthreads();
  while (atomicCAS(&turn, threadIdx.x, threadIdx.x - 1) != threadIdx.x) continue;
  __syncthreads();
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    WANT(value == 7);
  } else if (threadIdx.x >= 64) {
    value = 7;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  }
}

__global__ void wholeGrid(int* values) {
  if (threadIdx.x == 0) values[blockIdx.x] = blockIdx.x + 100;
  cg::this_grid().sync();
  WANT(values[gridDim.x - 1 - blockIdx.x] == gridDim.x + 99 - blockIdx.x);
}

int main() {
  int* values = nullptr;
  check(cudaMalloc(&values, 128 * sizeof(int)));
  check(cudaMemset(values, 0, 128 * sizeof(int)));
  warps<<<3, dim3(16, 4)>>>();
  aggregate<<<2, 100>>>(values, values + 1);
  lockstep<<<2, 64>>>();
  handOver<<<2, 96>>>();
  void* args[] = {&values};
  check(cudaLaunchCooperativeKernel(wholeGrid, 24, 64, args));
  int count = -1;
  check(cudaMemcpyFromSymbol(&count, wrong, sizeof count));
  return count != 0 || failures != 0;
}
