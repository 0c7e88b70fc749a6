// cudamem-nvcc merges this into each object that it compiles. It defines the runtime's entry points
// and forwards them to libcudamem.so, loaded on first use, so that a build's own link commands work
// unchanged. The definitions are weak, and a program keeps one copy.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kUsageStatus = 64 };

static void* resolve(const char* name) {
  // By bare name first: the runtime may be loaded already, or be in LD_LIBRARY_PATH.
  void* runtime = dlopen("libcudamem.so", RTLD_NOW);
  if (runtime == NULL) runtime = dlopen(CUDAMEM_RUNTIME_PATH, RTLD_NOW);
  void* function = runtime != NULL ? dlsym(runtime, name) : NULL;
  if (function != NULL) return function;
  fprintf(stderr, "cudamem: cannot load the runtime: %s\n", dlerror());
  fprintf(stderr, "  Put the folder with libcudamem.so in LD_LIBRARY_PATH.\n");
  _Exit(kUsageStatus);
}

// Entry points take up to six integers or pointers and return at most one, all in registers.
typedef uintptr_t Word;
typedef Word (*EntryPoint)(Word, Word, Word, Word, Word, Word);

#define ENTRY_POINT(name)                                                           \
  __attribute__((weak)) Word name(Word a, Word b, Word c, Word d, Word e, Word f) { \
    static void* cached;                                                            \
    void* function = __atomic_load_n(&cached, __ATOMIC_ACQUIRE);                    \
    if (function == NULL) {                                                         \
      function = resolve(#name);                                                    \
      __atomic_store_n(&cached, function, __ATOMIC_RELEASE);                        \
    }                                                                               \
    return ((EntryPoint)function)(a, b, c, d, e, f);                                \
  }

// Made by the build from what libcudamem.so exports.
#include "entry_points.inc"
