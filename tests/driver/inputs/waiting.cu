// Kernels that wait for another block or the host, and others that look as if they did.
#include <cuda/atomic>

struct Node {
  Node* next;
  int value;
};

__device__ __noinline__ bool isSet(volatile int* flag) { return *flag != 0; }

extern "C" {

// Checks on the list cost registers, which the unchecked kernel does not need.
__global__ void waitsAtBarrier(Node* node, int* sums, unsigned* arrived) {
  sums[threadIdx.x] = 0;
  for (; node != nullptr; node = node->next) sums[threadIdx.x] += node->value;
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {
  }
}

__global__ void waitsInCallee(int* flag) {
  while (!isSet(flag)) {
  }
}

__global__ void waitsAsBlock(volatile int* flag, int* out) {
  __shared__ bool isDone;
  for (isDone = false; !isDone; __syncthreads()) {
    if (threadIdx.x == 0 && *flag == 7) isDone = true;
  }
  *out = 1;
}

__global__ void waitsWithFence(const int* flag) {
  while (*flag == 0) __threadfence();
}

__global__ void waitsInPtx(int* flag) {
  asm volatile(
      "{ .reg .pred p; .reg .b32 v; again: ld.relaxed.gpu.b32 v, [%0];"
      "setp.eq.b32 p, v, 0; @p bra again; }" ::"l"(flag));
}

__global__ void waitsWithAtomicRef(int* flag) {
  while (cuda::atomic_ref<int>(*flag).load() == 0) {
  }
}

__global__ void countsInLoop(int* bins, int* order, int count) {
  for (int i = 0; i < count; ++i) {
    if (atomicExch(bins + i, 1) == 0) order[i] = i;
  }
}

__global__ void watchesClock(long long ticks) {
  for (const long long start = clock64(); clock64() - start < ticks;) {
  }
}

__global__ void takesTickets(unsigned* next, int* out, unsigned jobs) {
  for (unsigned job = 0; (job = atomicAdd(next, 1)) < jobs;) out[job] = 1;
}

__global__ void retriesSwap(int* place) {
  int expected = 0, found = *place;
  do {
    expected = found;
    found = atomicCAS(place, expected, 3 * expected + 1);
  } while (found != expected);
}
}
