// What nvcc's implicit headers give a CUDA source and clang's do not. cudamem-nvcc includes it
// first.
#pragma once
#pragma clang system_header

#include <math.h>
#include <time.h>

#include <new>

#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0

// Defined any earlier, this makes the toolkit include <new> before clang declares a device malloc.
#ifdef __CUDAMEM_EXTENDED_LAMBDA
#define __CUDACC_EXTENDED_LAMBDA__ 1
#include <functional>
#include <utility>
#endif

// Clang would ignore the attribute, and give host and device a copy each.
#undef __managed__
#define __managed__ _Pragma("GCC error \"clang does not support __managed__ variables\"")

// Host code has CUDA's overloads of min and max too.
#define __CUDAMEM_ORDER(prefix, Result, A, B)             \
  static inline __host__ Result prefix##min(A a, B b) {   \
    return (Result)a < (Result)b ? (Result)a : (Result)b; \
  }                                                       \
  static inline __host__ Result prefix##max(A a, B b) {   \
    return (Result)a > (Result)b ? (Result)a : (Result)b; \
  }
#define __CUDAMEM_INTEGER_ORDER(T)             \
  __CUDAMEM_ORDER(, T, T, T)                   \
  __CUDAMEM_ORDER(, unsigned T, unsigned T, T) \
  __CUDAMEM_ORDER(, unsigned T, T, unsigned T) \
  __CUDAMEM_ORDER(, unsigned T, unsigned T, unsigned T)
#define __CUDAMEM_REAL_ORDER(Result, A, B)                                             \
  static inline __host__ Result min(A a, B b) { return (Result)__builtin_fmin(a, b); } \
  static inline __host__ Result max(A a, B b) { return (Result)__builtin_fmax(a, b); }
__CUDAMEM_INTEGER_ORDER(int)
__CUDAMEM_INTEGER_ORDER(long)
__CUDAMEM_INTEGER_ORDER(long long)
__CUDAMEM_ORDER(u, unsigned, unsigned, unsigned)
__CUDAMEM_ORDER(ll, long long, long long, long long)
__CUDAMEM_ORDER(ull, unsigned long long, unsigned long long, unsigned long long)
__CUDAMEM_REAL_ORDER(float, float, float)
__CUDAMEM_REAL_ORDER(double, float, double)
__CUDAMEM_REAL_ORDER(double, double, float)
__CUDAMEM_REAL_ORDER(double, double, double)
#undef __CUDAMEM_ORDER
#undef __CUDAMEM_INTEGER_ORDER
#undef __CUDAMEM_REAL_ORDER

// Clang declares these two for the device, but never defines them.
static inline __device__ double nan(const char*) { return __builtin_nan(""); }
static inline __device__ float nanf(const char*) { return __builtin_nanf(""); }

static inline __device__ float __tanhf(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

#ifdef __CUDA_ARCH__
extern "C" __device__ __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
#endif

// Loads and stores with cache hints, for any type of 1, 2, 4, 8 or 16 bytes.
namespace __cudamem_nvcc {

template <class T>
struct Same {
  typedef T Type;
};

template <int kBytes>
struct Size {};

// A value, and the registers that carry it.
template <class T>
union Bits {
  __device__ Bits() : words() {}

  T value;
  unsigned short half;
  unsigned word;
  unsigned long long doubleWord;
  uint4 words;
};

}  // namespace __cudamem_nvcc

#define __CUDAMEM_LOAD_AS(name, bytes, text, ...)                                            \
  template <class T>                                                                         \
  __device__ __forceinline__ T name##_sized(const T* address, __cudamem_nvcc::Size<bytes>) { \
    __cudamem_nvcc::Bits<T> b;                                                               \
    asm volatile(text : __VA_ARGS__ : "l"(address) : "memory");                              \
    return b.value;                                                                          \
  }
#define __CUDAMEM_LOAD(name, op)                                                                   \
  __CUDAMEM_LOAD_AS(name, 1, op ".u8 %0, [%1];", "=h"(b.half))                                     \
  __CUDAMEM_LOAD_AS(name, 2, op ".u16 %0, [%1];", "=h"(b.half))                                    \
  __CUDAMEM_LOAD_AS(name, 4, op ".u32 %0, [%1];", "=r"(b.word))                                    \
  __CUDAMEM_LOAD_AS(name, 8, op ".u64 %0, [%1];", "=l"(b.doubleWord))                              \
  __CUDAMEM_LOAD_AS(name, 16, op ".v4.u32 {%0,%1,%2,%3}, [%4];", "=r"(b.words.x), "=r"(b.words.y), \
                    "=r"(b.words.z), "=r"(b.words.w))                                              \
  template <class T>                                                                               \
  __device__ __forceinline__ T name(const T* address) {                                            \
    return name##_sized(address, __cudamem_nvcc::Size<sizeof(T)>());                               \
  }

#define __CUDAMEM_STORE_AS(name, bytes, text, ...)                                                 \
  template <class T>                                                                               \
  __device__ __forceinline__ void name##_sized(T* address, T value, __cudamem_nvcc::Size<bytes>) { \
    __cudamem_nvcc::Bits<T> b;                                                                     \
    b.value = value;                                                                               \
    asm volatile(text : : "l"(address), __VA_ARGS__ : "memory");                                   \
  }
#define __CUDAMEM_STORE(name, op)                                                                  \
  __CUDAMEM_STORE_AS(name, 1, op ".u8 [%0], %1;", "h"(b.half))                                     \
  __CUDAMEM_STORE_AS(name, 2, op ".u16 [%0], %1;", "h"(b.half))                                    \
  __CUDAMEM_STORE_AS(name, 4, op ".u32 [%0], %1;", "r"(b.word))                                    \
  __CUDAMEM_STORE_AS(name, 8, op ".u64 [%0], %1;", "l"(b.doubleWord))                              \
  __CUDAMEM_STORE_AS(name, 16, op ".v4.u32 [%0], {%1,%2,%3,%4};", "r"(b.words.x), "r"(b.words.y),  \
                     "r"(b.words.z), "r"(b.words.w))                                               \
  template <class T>                                                                               \
  __device__ __forceinline__ void name(T* address, typename __cudamem_nvcc::Same<T>::Type value) { \
    name##_sized(address, value, __cudamem_nvcc::Size<sizeof(T)>());                               \
  }

__CUDAMEM_LOAD(__ldca, "ld.global.ca")
__CUDAMEM_LOAD(__ldlu, "ld.global.lu")
__CUDAMEM_STORE(__stwb, "st.global.wb")
__CUDAMEM_STORE(__stcg, "st.global.cg")
__CUDAMEM_STORE(__stcs, "st.global.cs")
#undef __CUDAMEM_LOAD_AS
#undef __CUDAMEM_LOAD
#undef __CUDAMEM_STORE_AS
#undef __CUDAMEM_STORE
