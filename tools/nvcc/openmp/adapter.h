// Clang compiles OpenMP into calls for LLVM's libomp, but a project built with nvcc links GCC's
// libgomp, and its other files use that library's teams and settings. So this folder defines the
// one library's functions by the other's, and cudamem-nvcc merges it into each object that calls
// them. The files share no state, so a program may take each from a different object.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// A program or library keeps one copy, to itself.
#define ADAPTER __attribute__((weak, visibility("hidden")))

// Most functions of libomp begin with a source position and a thread's number. We need neither.
#define CALLER __attribute__((unused)) void *position, __attribute__((unused)) int32_t thread

int omp_get_num_threads(void);
int omp_get_thread_num(void);

static inline void require(bool condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "cudamem: error: %s\n", problem);
  abort();
}

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

// Where a part begins if `count` iterations are shared as evenly as can be, as GCC shares them.
static inline uint64_t startOfPart(uint64_t count, uint64_t parts, uint64_t part) {
  return count / parts * part + smaller(part, count % parts);
}
