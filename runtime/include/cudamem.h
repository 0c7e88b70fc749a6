/* What a program can tell the sanitizer, and ask of it. In C or C++, and but for cudamem_narrow
 * for host code. Without -fsanitize-cudamem there is no library to link, and the functions do
 * nothing unless the program runs under `cudamem run`. */
#ifndef CUDAMEM_H
#define CUDAMEM_H

#include <stddef.h>

#if defined(__CUDACC__) || defined(__CUDA__)

#ifdef __SANITIZE_CUDAMEM__
extern "C" __attribute__((device)) void* __cudamem_narrow_pointer(const void*, size_t);
#endif

/* Returns `ptr`. In device code the result may reach only the `bytes` from there on, and no more
 * than `ptr` could. */
static __host__ __device__ __forceinline__ void* cudamem_narrow(const void* ptr, size_t bytes) {
#if !defined(__CUDA_ARCH__)
  (void)bytes;
  return const_cast<void*>(ptr);
#elif defined(__SANITIZE_CUDAMEM__)
  return __cudamem_narrow_pointer(ptr, bytes);
#else
  /* ptxas makes nothing of this. `cudamem run` knows it by the predicate's name. */
  void* part;
  __asm__(
      "{ .reg .pred cudamem_narrow; setp.eq.u32 cudamem_narrow, 0, 0;"
      " selp.b64 %0, %1, %2, cudamem_narrow; }"
      : "=l"(part)
      : "l"(ptr), "l"(bytes));
  /* So that accesses keep the instructions of their memory. */
  if (__isShared(ptr)) __builtin_assume(__isShared(part));
  if (__isGlobal(ptr)) __builtin_assume(__isGlobal(part));
  return part;
#endif
}

#endif

#ifdef __SANITIZE_CUDAMEM__

#ifdef __cplusplus
extern "C" {
#endif

/* Gives a block inside an allocation bounds of its own, from the next launch on. It replaces any
 * block that it overlaps. */
void cudamem_pool_alloc(const void* ptr, size_t size);

/* The same, with a name for reports. The text is copied. */
void cudamem_pool_alloc_named(const void* ptr, size_t size, const char* name);

/* Releases the block that starts at `ptr`. Kernels that were launched before may still use it. */
void cudamem_pool_free(const void* ptr);

/* Releases it too, and asks the pool to hold it back, so that a stale pointer still finds it freed.
 * If the result is not zero, the pool must not reuse the block until cudamem_pool_reclaim gives it.
 * `pool` is any address, other than null, that tells this pool from others. */
int cudamem_pool_hold(const void* pool, const void* ptr);

/* A held block that the pool may now reuse, or null. Call it until null after each hold. With `all`
 * it gives every one, for before the pool runs out of memory or is destroyed. */
void* cudamem_pool_reclaim(const void* pool, int all);

/* The number of distinct findings so far. Waits for the device. */
unsigned long long cudamem_finding_count(void);

/* The number of faulty accesses and calls so far, repeats included, so that it grows whenever
 * something goes wrong again. Waits for the device. */
unsigned long long cudamem_fault_count(void);

#ifdef __cplusplus
}
#endif

#else

#if defined(__linux__) && defined(__GNUC__)

#include <stdlib.h>

/* Weak, so that a program need not link with libdl. One that uses CUDA has it. */
static void* cudamem_dlopen_(const char*, int) __attribute__((weakref("dlopen")));
static void* cudamem_dlsym_(void*, const char*) __attribute__((weakref("dlsym")));

/* Under `cudamem run`, the runtime stands behind the driver's name. Looks once for each `known`. */
static inline void* cudamem_find_(const char* name, void** known) {
  void* found = __atomic_load_n(known, __ATOMIC_ACQUIRE);
  if (!found) {
    if (getenv("CUDAMEM_DRIVER") && cudamem_dlopen_ && cudamem_dlsym_) {
      void* driver = cudamem_dlopen_("libcuda.so.1", 1 /* RTLD_LAZY */);
      if (driver) found = cudamem_dlsym_(driver, name);
    }
    if (!found) found = (void*)known;
    __atomic_store_n(known, found, __ATOMIC_RELEASE);
  }
  return found != (void*)known ? found : NULL;
}

/* Declares `real`, which is the runtime's function or null. */
#define CUDAMEM_FIND_(name) \
  static void* known;       \
  __typeof__(&name) real = __extension__(__typeof__(&name)) cudamem_find_(#name, &known)

static inline void cudamem_pool_alloc_named(const void* ptr, size_t size, const char* name) {
  CUDAMEM_FIND_(cudamem_pool_alloc_named);
  if (real) real(ptr, size, name);
}

static inline void cudamem_pool_free(const void* ptr) {
  CUDAMEM_FIND_(cudamem_pool_free);
  if (real) real(ptr);
}

static inline int cudamem_pool_hold(const void* pool, const void* ptr) {
  CUDAMEM_FIND_(cudamem_pool_hold);
  return real ? real(pool, ptr) : 0;
}

static inline void* cudamem_pool_reclaim(const void* pool, int all) {
  CUDAMEM_FIND_(cudamem_pool_reclaim);
  return real ? real(pool, all) : NULL;
}

static inline unsigned long long cudamem_finding_count(void) {
  CUDAMEM_FIND_(cudamem_finding_count);
  return real ? real() : 0;
}

static inline unsigned long long cudamem_fault_count(void) {
  CUDAMEM_FIND_(cudamem_fault_count);
  return real ? real() : 0;
}

#undef CUDAMEM_FIND_

#else

static inline void cudamem_pool_alloc_named(const void* ptr, size_t size, const char* name) {
  (void)ptr;
  (void)size;
  (void)name;
}

static inline int cudamem_pool_hold(const void* pool, const void* ptr) {
  (void)pool;
  (void)ptr;
  return 0;
}

static inline void* cudamem_pool_reclaim(const void* pool, int all) {
  (void)pool;
  (void)all;
  return NULL;
}

static inline void cudamem_pool_free(const void* ptr) { (void)ptr; }
static inline unsigned long long cudamem_finding_count(void) { return 0; }
static inline unsigned long long cudamem_fault_count(void) { return 0; }

#endif

static inline void cudamem_pool_alloc(const void* ptr, size_t size) {
  cudamem_pool_alloc_named(ptr, size, NULL);
}

#endif
#endif
