// Replaces clang's atomicMin and atomicMax with a scope, which compare unsigned values as signed.
#pragma once
#pragma clang system_header

#define __CUDAMEM_EXTREME_OF(name, text, T, kind)                                               \
  static __device__ __forceinline__ T __cudamem_##name(T* address, T value) {                   \
    T old;                                                                                      \
    asm volatile(text " %0, [%1], %2;" : "=" kind(old) : "l"(address), kind(value) : "memory"); \
    return old;                                                                                 \
  }
#define __CUDAMEM_EXTREME(name, op)                     \
  __CUDAMEM_EXTREME_OF(name, op ".s32", int, "r")       \
  __CUDAMEM_EXTREME_OF(name, op ".u32", unsigned, "r")  \
  __CUDAMEM_EXTREME_OF(name, op ".s64", long long, "l") \
  __CUDAMEM_EXTREME_OF(name, op ".u64", unsigned long long, "l")
__CUDAMEM_EXTREME(atomicMin_block, "atom.cta.min")
__CUDAMEM_EXTREME(atomicMax_block, "atom.cta.max")
__CUDAMEM_EXTREME(atomicMin_system, "atom.sys.min")
__CUDAMEM_EXTREME(atomicMax_system, "atom.sys.max")
#undef __CUDAMEM_EXTREME_OF
#undef __CUDAMEM_EXTREME

#define atomicMin_block __cudamem_atomicMin_block
#define atomicMax_block __cudamem_atomicMax_block
#define atomicMin_system __cudamem_atomicMin_system
#define atomicMax_system __cudamem_atomicMax_system
