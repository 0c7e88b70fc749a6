// `setp p|q` makes q the opposite of p, and a shared address has 32 bits.
// LEVELS: O2
#include "program.h"

__global__ void storeBelow(int* out, int limit) {
  const int i = threadIdx.x;
  asm volatile("{ .reg .pred p, q; setp.ge.s32 p|q, %1, %2; @q st.global.b32 [%0], %1; }" ::"l"(out + i), "r"(i), "r"(limit) : "memory");  // EXPECT kind=out-of-bounds thread=20,0,0
}

__global__ void reverse(int* out, int end) {
  __shared__ int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = (tile + end)[~threadIdx.x];  // EXPECT kind=out-of-bounds space=shared allocation.offset=-4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  int* out = deviceZeros<int>(32);
  storeBelow<<<1, 32>>>(deviceZeros<int>(20), fixed ? 20 : 21);
  reverse<<<1, 32>>>(out, fixed ? 32 : 31);
  return failures + (readBack(out) != 31);
}
