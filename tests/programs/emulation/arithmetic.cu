// Integer, floating-point and half-precision instructions give the values that CUDA documents.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../program.h"

__device__ int wrong;
// Read at run time, so that the compiler cannot fold what is tested.
__device__ int zero;

#define WANT(condition)                \
  if (!(condition)) {                  \
    printf("wrong: %s\n", #condition); \
    ++wrong;                           \
  }

__device__ bool near(double value, double want) { return fabs(value - want) <= 1e-5 * fabs(want); }

__global__ void integers() {
  const int z = zero;
  WANT(__mulhi(z - 2, 0x40000000) == -1 && __umul64hi(z + (1ULL << 63), 6) == 3);
  WANT(__mul24(z + 0x1000003, -2) == -6 && __sad(z - 3, 4, 10) == 17);
  WANT(__byte_perm(z + 0x33221100, 0x77665544, 0x0527) == 0x00552277);
  WANT(__funnelshift_l(z + 0x80000000, 1, 33) == 3 && __funnelshift_rc(z, 7, 40) == 7);
  WANT(__fns(z + 0b101100, 0, 2) == 3 && __brev(z + 1) == 0x80000000 && __clz(z) == 32);
  WANT(__vaddus4(z + 0xff010280, 0x01010180) == 0xff0203ff);
  WANT(__vabsdiffs2(z + 0xffff0005, 0x00020001) == 0x00030004);
  WANT(__vcmpgtu4(z + 0x05000900, 0x04010100) == 0xff00ff00);
}

__global__ void floats() {
  const float one = zero + 1.0F;
  WANT(__fadd_ru(one, 1e-20F) == 1.0F + 0x1p-23F && __fadd_rd(one, -1e-20F) == 1.0F - 0x1p-24F);
  WANT(__fdiv_rz(one, 3) < __fdiv_ru(one, 3) && __dsqrt_rd(one + 1.0) < __dsqrt_ru(one + 1.0));
  WANT(__float2int_rn(one + 1.5F) == 2 && __float2int_ru(one + 0.1F) == 2);
  WANT(__float2uint_rz(-one) == 0 && __float2int_rz(one * 1e20F) == 0x7fffffff);
  WANT(__int2float_rd(zero + 0x7fffffff) == 2147483520.0F && __saturatef(one * 3) == 1);
  WANT(rintf(one + 1.5F) == 2 && roundf(one + 1.5F) == 3 && fminf(one, NAN) == 1);
  WANT(near(expf(one), 2.718281828) && near(logf(one * 10), 2.302585093));
  WANT(near(sinf(one * 1e6F), -0.349993502) && near(powf(one * 2, 0.5F), 1.414213562));
  WANT(near(rsqrtf(one * 4), 0.5) && near(tanhf(one), 0.761594156) && near(__expf(one), 2.7182818));
  WANT(near(cos(one * 1e15), -0.513193738) && near(erf(one * 0.5), 0.520499878));
  WANT(near(pow(one * 10.0, 2.5), 316.227766) && near(cbrt(one * 27.0), 3));
}

__global__ void halves(__half* sum) {
  const float one = zero + 1.0F;
  const __half three = __float2half(one * 3);
  WANT(__half2float(__hfma(three, three, three)) == 12 && __hlt(__hneg(three), three));
  WANT(__half_as_ushort(__float2half_rz(one * 1e9F)) == 0x7bff &&
       __hisinf(__float2half(one * 1e9F)));
  WANT(__half2float(hexp(__float2half(one))) == 2.71875F &&
       __half2int_rd(-three / __half(2)) == -2);
  const __half2 pair = __hmul2(__floats2half2_rn(one, 2), __half2half2(three));
  WANT(__low2float(pair) == 3 && __high2float(pair) == 6);
  WANT(__high2float(__hgt2(pair, __half2half2(three))) == 1);
  const __nv_bfloat16 tie = __float2bfloat16(one + 0x1p-8F);
  WANT(__bfloat162float(tie) == 1 && __bfloat162float(tie + tie * tie) == 2);
  *sum = three;
  atomicAdd(sum, three);
  WANT(__half2float(*sum) == 6);
}

__global__ void assembly() {
  unsigned low = zero - 1, high = 1, field = 0, total = 0;
  asm("add.cc.u32 %0, %0, 2; addc.u32 %1, %1, 0;" : "+r"(low), "+r"(high));
  WANT(low == 1 && high == 2);
  asm("bfe.s32 %0, %1, 4, 4;" : "=r"(field) : "r"(zero + 0xe0));
  WANT(field == -2U);
  asm("lop3.b32 %0, %1, %2, %3, %4;"
      : "=r"(field)
      : "r"(zero + 0xf0), "r"(0xcc), "r"(0xaa), "n"(0x96));
  WANT(field == 0x96);
  asm("{ .reg .pred more; .reg .u32 i; mov.u32 i, %1;\n"
      "again: add.u32 %0, %0, i; sub.u32 i, i, 1; setp.gt.s32 more, i, 0; @more bra again; }"
      : "+r"(total)
      : "r"(zero + 4));
  WANT(total == 10);
}

int main() {
  __half* sum = nullptr;
  check(cudaMalloc(&sum, sizeof(__half)));
  integers<<<1, 1>>>();
  floats<<<1, 1>>>();
  halves<<<1, 1>>>(sum);
  assembly<<<1, 1>>>();
  int count = -1;
  check(cudaMemcpyFromSymbol(&count, wrong, sizeof count));
  return count != 0 || failures != 0;
}
