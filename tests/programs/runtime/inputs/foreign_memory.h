// Loads plain_library.cu, and has a kernel that finds its buffer through another.
#pragma once

#include <dlfcn.h>

#include <string>

struct PlainLibrary {
  explicit PlainLibrary(const char* program)
      : handle(dlopen((std::string(program) + ".so").c_str(), RTLD_NOW)) {}

  void* handle;
  int* (*allocateInts)(int) = reinterpret_cast<int* (*)(int)>(dlsym(handle, "allocateInts"));
  void (*freeInts)(int*) = reinterpret_cast<void (*)(int*)>(dlsym(handle, "freeInts"));
  int (*replay)(cudaGraphExec_t) = reinterpret_cast<int (*)(cudaGraphExec_t)>(dlsym(handle,
                                                                                    "replay"));
};

template <int Tag>
__global__ void fillThrough(int* const* slot, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) (*slot)[i] = i;  // MAY-REPORT
}
