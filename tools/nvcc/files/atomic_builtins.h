// nvcc's __nv_atomic_* builtins, for types of up to 8 bytes. Each has system scope, which includes
// any that it is asked for.
#pragma once
#pragma clang system_header

#include "scoped_extremes.h"

// The same numbers as clang's __ATOMIC_* orders.
enum {
  __NV_ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST
};

enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};

namespace __cudamem_nvcc {

// Has the second parameter take its type from the first.
template <class T>
struct Operand {
  _Static_assert(sizeof(T) <= 8, "clang does not support __nv_atomic_* on 16 bytes");
  typedef __remove_cv(T) Type;
};

// Clang drops the order and scope of a read-modify-write other than compare-and-swap. So those use
// the relaxed atomic*_system functions, within the life of one of these.
class Fences {
 public:
  __device__ __forceinline__ explicit Fences(int order) : order_(order) {
    if (order >= __NV_ATOMIC_RELEASE) __threadfence_system();
  }
  __device__ __forceinline__ ~Fences() {
    if (order_ != __NV_ATOMIC_RELAXED && order_ != __NV_ATOMIC_RELEASE) __threadfence_system();
  }

 private:
  int order_;
};

// The types for which those functions exist.
template <int kBytes>
struct Word;
template <>
struct Word<4> {
  typedef int Signed;
  typedef unsigned Unsigned;
};
template <>
struct Word<8> {
  typedef long long Signed;
  typedef unsigned long long Unsigned;
};

template <class T>
__device__ __forceinline__ T exchange(T* address, T value) {
  typedef typename Word<sizeof(T)>::Unsigned Bits;
  return __builtin_bit_cast(T, atomicExch_system((Bits*)address, __builtin_bit_cast(Bits, value)));
}

#define __CUDAMEM_ON_BITS(name, function, operand)                            \
  template <class T>                                                          \
  __device__ __forceinline__ T name(T* address, T value) {                    \
    typedef typename Word<sizeof(T)>::Unsigned Bits;                          \
    return (T)function##_system((Bits*)address, (Bits)(operand(Bits) value)); \
  }
__CUDAMEM_ON_BITS(fetch_add, atomicAdd, +)
__CUDAMEM_ON_BITS(fetch_sub, atomicAdd, -)
__CUDAMEM_ON_BITS(fetch_and, atomicAnd, +)
__CUDAMEM_ON_BITS(fetch_or, atomicOr, +)
__CUDAMEM_ON_BITS(fetch_xor, atomicXor, +)
#undef __CUDAMEM_ON_BITS

#define __CUDAMEM_BY_SIGN(name, function)                                              \
  template <class T>                                                                   \
  __device__ __forceinline__ T name(T* address, T value) {                             \
    typedef typename Word<sizeof(T)>::Signed Signed;                                   \
    typedef typename Word<sizeof(T)>::Unsigned Unsigned;                               \
    return __is_signed(T) ? (T)function##_system((Signed*)address, (Signed)value)      \
                          : (T)function##_system((Unsigned*)address, (Unsigned)value); \
  }
__CUDAMEM_BY_SIGN(fetch_min, atomicMin)
__CUDAMEM_BY_SIGN(fetch_max, atomicMax)
#undef __CUDAMEM_BY_SIGN

#define __CUDAMEM_REAL(T)                                                                        \
  __device__ __forceinline__ T fetch_add(T* at, T value) { return atomicAdd_system(at, value); } \
  __device__ __forceinline__ T fetch_sub(T* at, T value) { return atomicAdd_system(at, -value); }
__CUDAMEM_REAL(float)
__CUDAMEM_REAL(double)
#undef __CUDAMEM_REAL

}  // namespace __cudamem_nvcc

#define __CUDAMEM_BUILTIN(Result, name, ...)                              \
  template <class T, class V = typename __cudamem_nvcc::Operand<T>::Type> \
  __device__ __forceinline__ Result __nv_atomic_##name(T* address, __VA_ARGS__, int = 0)
#define __CUDAMEM_VALUE typename __cudamem_nvcc::Operand<T>::Type

__CUDAMEM_BUILTIN(void, load, __CUDAMEM_VALUE* result, int order) {
  __atomic_load(address, result, order);
}
__CUDAMEM_BUILTIN(V, load_n, int order) { return __atomic_load_n(address, order); }
__CUDAMEM_BUILTIN(void, store, __CUDAMEM_VALUE* value, int order) {
  __atomic_store(address, value, order);
}
__CUDAMEM_BUILTIN(void, store_n, __CUDAMEM_VALUE value, int order) {
  __atomic_store(address, &value, order);
}
__CUDAMEM_BUILTIN(V, exchange_n, __CUDAMEM_VALUE value, int order) {
  const __cudamem_nvcc::Fences fences(order);
  return __cudamem_nvcc::exchange((V*)address, value);
}
__CUDAMEM_BUILTIN(void, exchange, __CUDAMEM_VALUE* value, __CUDAMEM_VALUE* result, int order) {
  *result = __nv_atomic_exchange_n(address, *value, order);
}
__CUDAMEM_BUILTIN(bool, compare_exchange, __CUDAMEM_VALUE* expected, __CUDAMEM_VALUE* desired, bool,
                  int success, int failure) {
  return __atomic_compare_exchange(address, expected, desired, false, success, failure);
}
__CUDAMEM_BUILTIN(bool, compare_exchange_n, __CUDAMEM_VALUE* expected, __CUDAMEM_VALUE desired,
                  bool, int success, int failure) {
  return __atomic_compare_exchange(address, expected, &desired, false, success, failure);
}

#define __CUDAMEM_UPDATE(op)                                           \
  __CUDAMEM_BUILTIN(V, fetch_##op, __CUDAMEM_VALUE value, int order) { \
    const __cudamem_nvcc::Fences fences(order);                        \
    return __cudamem_nvcc::fetch_##op((V*)address, value);             \
  }                                                                    \
  __CUDAMEM_BUILTIN(void, op, __CUDAMEM_VALUE value, int order) {      \
    __nv_atomic_fetch_##op(address, value, order);                     \
  }
__CUDAMEM_UPDATE(add)
__CUDAMEM_UPDATE(sub)
__CUDAMEM_UPDATE(and)
__CUDAMEM_UPDATE(or)
__CUDAMEM_UPDATE(xor)
__CUDAMEM_UPDATE(min)
__CUDAMEM_UPDATE(max)
#undef __CUDAMEM_BUILTIN
#undef __CUDAMEM_VALUE
#undef __CUDAMEM_UPDATE

__device__ __forceinline__ void __nv_atomic_thread_fence(int order, int = 0) {
  if (order != __NV_ATOMIC_RELAXED) __threadfence_system();
}
