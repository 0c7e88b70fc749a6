// Loads and stores with cache hints, for any type of 1, 2, 4, 8 or 16 bytes.
#pragma once
#pragma clang system_header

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

// Clang takes its own two for pure, and would reuse the value loaded after a store or in a loop.
__CUDAMEM_LOAD(__cudamem_ldcg, "ld.global.cg")
__CUDAMEM_LOAD(__cudamem_ldcs, "ld.global.cs")
// These take whatever else converts to a pointer that clang's take.
#if __cplusplus >= 201103L
template <class T>
__device__ __forceinline__ decltype(__ldcg(*(T*)0)) __cudamem_ldcg(const T& pointer) {
  return __cudamem_ldcg((const decltype(__ldcg(pointer))*)pointer);
}
template <class T>
__device__ __forceinline__ decltype(__ldcs(*(T*)0)) __cudamem_ldcs(const T& pointer) {
  return __cudamem_ldcs((const decltype(__ldcs(pointer))*)pointer);
}
#endif
#define __ldcg __cudamem_ldcg
#define __ldcs __cudamem_ldcs

__CUDAMEM_LOAD(__ldcv, "ld.global.cv")
__CUDAMEM_LOAD(__ldca, "ld.global.ca")
__CUDAMEM_LOAD(__ldlu, "ld.global.lu")
__CUDAMEM_STORE(__stwt, "st.global.wt")
__CUDAMEM_STORE(__stwb, "st.global.wb")
__CUDAMEM_STORE(__stcg, "st.global.cg")
__CUDAMEM_STORE(__stcs, "st.global.cs")
#undef __CUDAMEM_LOAD_AS
#undef __CUDAMEM_LOAD
#undef __CUDAMEM_STORE_AS
#undef __CUDAMEM_STORE
