// Reaches one element too far with each cache hint, atomic scope and inline PTX instruction.
#include <cuda/atomic>

#include "program.h"

__global__ void hints(int* data, int last) {
  int sum = __ldcg(data + last);  // EXPECT kind=out-of-bounds access=read size=4
  sum += __ldcs(data + last);     // EXPECT kind=out-of-bounds access=read size=4
  sum += __ldcv(data + last);     // EXPECT kind=out-of-bounds access=read size=4
  __stwt(data + last, sum + 1);   // EXPECT kind=out-of-bounds access=write size=4
}

__global__ void scopes(int* data, const int* index) {
  int* last = data + *index;
  atomicAdd_block(last, 1);   // EXPECT kind=out-of-bounds access=atomic size=4
  atomicAdd_system(last, 1);  // EXPECT kind=out-of-bounds access=atomic size=4
  atomicCAS(last, -1, 0);     // EXPECT kind=out-of-bounds access=atomic size=4
  cuda::atomic_ref<int, cuda::thread_scope_device> shared(*last);
  shared.fetch_add(1, cuda::memory_order_relaxed);  // EXPECT kind=out-of-bounds access=atomic
}

__global__ void inlinePtx(int* data, const int* index) {
  int* last = data + *index;
  int old = 0;
  asm volatile("atom.global.add.s32 %0, [%1], 1;" : "=r"(old) : "l"(last) : "memory");  // EXPECT kind=out-of-bounds access=atomic
  asm volatile("red.global.add.s32 [%0], 1;" ::"l"(last) : "memory");  // EXPECT kind=out-of-bounds access=atomic
  asm volatile("st.u32 [%0+4], %1;" ::"l"(last - 1), "r"(old + 2) : "memory");  // EXPECT kind=out-of-bounds access=write
}

// Every thread forms an address, and only those below `count` use it.
__global__ void predicated(const int* data, int* out, int count) {
  int value = 7;
  const int isWanted = threadIdx.x < count;
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.s32 %0, [%1]; }" : "+r"(value) : "l"(data + threadIdx.x), "r"(isWanted));  // EXPECT kind=out-of-bounds access=read thread=8,0,0 count=1
  out[threadIdx.x] = value;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 8;
  const int last = fixed ? n - 1 : n;
  int* data = deviceZeros<int>(n);
  int* out = deviceZeros<int>(32);
  hints<<<1, 1>>>(data, last);
  scopes<<<1, 1>>>(data, deviceValue(last));
  inlinePtx<<<1, 1>>>(data, deviceValue(last));
  predicated<<<1, 32>>>(data, out, last + 1);
  failures += readBack(out + n - 1) != 6 || readBack(out + 31) != 7;
  return fixed && failures != 0 ? 1 : 0;
}
