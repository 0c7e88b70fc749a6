// Parallel regions, and what their threads do to keep in step.
#include <stdarg.h>

#include "adapter.h"

void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned binding);
void GOMP_parallel_start(void (*body)(void*), void* data, unsigned threads);
void GOMP_parallel_end(void);
void GOMP_barrier(void);
void GOMP_critical_start(void);
void GOMP_critical_end(void);
void GOMP_critical_name_start(void** lock);
void GOMP_critical_name_end(void** lock);
bool GOMP_single_start(void);
void* GOMP_single_copy_start(void);
void GOMP_single_copy_end(void* data);

// Clang's body takes a word for each variable that it shares. The caller clears the stack, so more
// words than that do no harm.
enum { kFewVariables = 16, kMostVariables = 256 };
#define FOUR(each, i) each(i), each((i) + 1), each((i) + 2), each((i) + 3)
#define FEW(each, i) FOUR(each, i), FOUR(each, (i) + 4), FOUR(each, (i) + 8), FOUR(each, (i) + 12)
#define MANY(each, i) FEW(each, i), FEW(each, (i) + 16), FEW(each, (i) + 32), FEW(each, (i) + 48)
#define MOST(each) MANY(each, 0), MANY(each, 64), MANY(each, 128), MANY(each, 192)
#define TYPE(i) void*
#define VALUE(i) region->variables[i]

typedef struct {
  void (*body)(void);
  int32_t count;
  void* variables[kMostVariables];
} Region;

// The clauses of the region that this thread begins next.
static _Thread_local unsigned nextThreads;
static _Thread_local unsigned nextBinding;

static void runRegion(void* data) {
  const Region* region = data;
  int32_t id = omp_get_thread_num();
  if (region->count <= kFewVariables) {
    ((void (*)(int32_t*, int32_t*, FEW(TYPE, 0)))region->body)(&id, &id, FEW(VALUE, 0));
  } else {
    ((void (*)(int32_t*, int32_t*, MOST(TYPE)))region->body)(&id, &id, MOST(VALUE));
  }
}

ADAPTER int32_t __kmpc_global_thread_num(__attribute__((unused)) void* position) { return 0; }

ADAPTER void __kmpc_push_num_threads(CALLER, int32_t count) { nextThreads = count; }

ADAPTER void __kmpc_push_proc_bind(CALLER, int32_t binding) {
  enum { kMaster = 2, kPrimary = 5 };  // The same thing. The other numbers agree.
  nextBinding = binding == kPrimary ? kMaster : binding;
}

ADAPTER void __kmpc_fork_call(__attribute__((unused)) void* position, int32_t count,
                              void (*body)(void), ...) {
  require(count <= kMostVariables,
          "a parallel region shares more than 256 variables; leave its file unchecked");
  Region region = {.body = body, .count = count};
  va_list variables;
  va_start(variables, body);
  for (int32_t i = 0; i < count; ++i) region.variables[i] = va_arg(variables, void*);
  va_end(variables);
  const unsigned threads = nextThreads;
  const unsigned binding = nextBinding;
  nextThreads = nextBinding = 0;
  GOMP_parallel(runRegion, &region, threads, binding);
}

ADAPTER void __kmpc_serialized_parallel(CALLER) {
  nextThreads = nextBinding = 0;
  GOMP_parallel_start(NULL, NULL, 1);
}
ADAPTER void __kmpc_end_serialized_parallel(CALLER) { GOMP_parallel_end(); }

ADAPTER void __kmpc_barrier(CALLER) { GOMP_barrier(); }
ADAPTER void __kmpc_flush(__attribute__((unused)) void* position) { __sync_synchronize(); }

// As without OMP_CANCELLATION, nothing is ever cancelled.
ADAPTER int32_t __kmpc_cancel(CALLER) { return 0; }
ADAPTER int32_t __kmpc_cancellationpoint(CALLER) { return 0; }
ADAPTER int32_t __kmpc_cancel_barrier(CALLER) {
  GOMP_barrier();
  return 0;
}

ADAPTER int32_t __kmpc_master(CALLER) { return omp_get_thread_num() == 0; }
ADAPTER void __kmpc_end_master(CALLER) {}
ADAPTER int32_t __kmpc_masked(CALLER, int32_t chosen) { return omp_get_thread_num() == chosen; }
ADAPTER void __kmpc_end_masked(CALLER) {}
ADAPTER int32_t __kmpc_single(CALLER) { return GOMP_single_start(); }
ADAPTER void __kmpc_end_single(CALLER) {}

ADAPTER void __kmpc_copyprivate(CALLER, __attribute__((unused)) size_t sizeBytes, void* own,
                                void (*copy)(void*, void*), int32_t isSource) {
  // libgomp lets one thread of its own choice speak, so that one offers a place for the source.
  void* place = NULL;
  void** source = GOMP_single_copy_start();
  if (source == NULL) {
    source = &place;
    GOMP_single_copy_end(source);
  }
  if (isSource) *source = own;
  GOMP_barrier();
  if (!isSource) copy(own, *source);
  GOMP_barrier();
}

// Clang's lock for the critical sections without a name, which must exclude GCC's too.
extern void* unnamedLock __asm__(".gomp_critical_user_.var") __attribute__((weak));

ADAPTER void __kmpc_critical(CALLER, void** lock) {
  lock == &unnamedLock ? GOMP_critical_start() : GOMP_critical_name_start(lock);
}
ADAPTER void __kmpc_critical_with_hint(CALLER, void** lock) { __kmpc_critical(NULL, 0, lock); }
ADAPTER void __kmpc_end_critical(CALLER, void** lock) {
  lock == &unnamedLock ? GOMP_critical_end() : GOMP_critical_name_end(lock);
}

// The answer 1 has each thread add its own result, and then call the matching end.
#define REDUCTION                                                                  \
  __attribute__((unused)) int32_t count, __attribute__((unused)) size_t sizeBytes, \
      __attribute__((unused)) void *data, __attribute__((unused)) void *combine
ADAPTER int32_t __kmpc_reduce_nowait(CALLER, REDUCTION, void** lock) {
  GOMP_critical_name_start(lock);
  return 1;
}
ADAPTER void __kmpc_end_reduce_nowait(CALLER, void** lock) { GOMP_critical_name_end(lock); }
ADAPTER int32_t __kmpc_reduce(CALLER, REDUCTION, void** lock) {
  GOMP_critical_name_start(lock);
  return 1;
}
ADAPTER void __kmpc_end_reduce(CALLER, void** lock) {
  GOMP_critical_name_end(lock);
  GOMP_barrier();
}
