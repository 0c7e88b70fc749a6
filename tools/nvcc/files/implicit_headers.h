// What nvcc's implicit headers give a CUDA source and clang's do not. cudamem-nvcc includes it
// first.
#pragma once
#pragma clang system_header

#include <math.h>
#include <time.h>

#include <new>

#include "atomic_builtins.h"
#include "cache_hints.h"

// Clang defines it as nothing, which `#if __CUDACC__` cannot take.
#undef __CUDACC__
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#define __CUDA_API_VER_MAJOR__ __CUDACC_VER_MAJOR__
#define __CUDA_API_VER_MINOR__ __CUDACC_VER_MINOR__
#define __CUDACC_DEVICE_ATOMIC_BUILTINS__ 1

// Defined any earlier, this makes the toolkit include <new> before clang declares a device malloc.
#ifdef __CUDAMEM_EXTENDED_LAMBDA
#define __CUDACC_EXTENDED_LAMBDA__ 1
#include <functional>
#include <utility>
#endif

// A project that needs this macro may define it, but libcu++ has to know the compiler for clang.
#ifdef __NVCC__
#pragma push_macro("__NVCC__")
#undef __NVCC__
#include <cuda/std/__cccl/compiler.h>

#include <nv/target>
#pragma pop_macro("__NVCC__")
// To clang, every lambda is an ordinary one.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#endif

// Tells the plugin which variables are in constant memory by the program's choice.
#if defined(__CUDA_ARCH__) && defined(__CUDACC_RDC__)
#undef __constant__
#define __constant__ __attribute__((constant, annotate("cudamem.constant")))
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

// Clang's overloads multiply repeatedly, and the first returns a float. The attribute makes these
// the better match.
#if __cplusplus >= 201103L
static inline __device__ double pow(float x, int n) __attribute__((enable_if(true, ""))) {
  return pow((double)x, (double)n);
}
static inline __device__ double pow(double x, int n) __attribute__((enable_if(true, ""))) {
  return pow(x, (double)n);
}
namespace std {
using ::pow;
}
#endif

static inline __device__ float __tanhf(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

extern "C" inline __device__ unsigned __nv_isGridConstant_impl(const void* address) {
  unsigned answer;
  asm("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }"
      : "=r"(answer)
      : "l"(address));
  return answer;
}

#ifdef __CUDA_ARCH__
extern "C" __device__ __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
#endif
