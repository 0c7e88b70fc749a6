/* What a program can tell the sanitizer, and ask of it. For host code, in C or C++. Without
 * -fsanitize-cudamem every function does nothing, and there is no library to link. */
#ifndef CUDAMEM_H
#define CUDAMEM_H

#include <stddef.h>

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

/* The number of distinct findings so far. Waits for the device. */
unsigned long long cudamem_finding_count(void);

/* The number of faulty accesses and calls so far, repeats included, so that it grows whenever
 * something goes wrong again. Waits for the device. */
unsigned long long cudamem_fault_count(void);

#ifdef __cplusplus
}
#endif

#else

static inline void cudamem_pool_alloc(const void* ptr, size_t size) {
  (void)ptr;
  (void)size;
}

static inline void cudamem_pool_alloc_named(const void* ptr, size_t size, const char* name) {
  (void)name;
  cudamem_pool_alloc(ptr, size);
}

static inline void cudamem_pool_free(const void* ptr) { (void)ptr; }
static inline unsigned long long cudamem_finding_count(void) { return 0; }
static inline unsigned long long cudamem_fault_count(void) { return 0; }

#endif
#endif
