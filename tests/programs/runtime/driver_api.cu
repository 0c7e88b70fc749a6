// Loads its own cubin with the driver API, and overruns the driver's allocations with it.
// BEFORE: -fsanitize-cudamem --cuda-device-only -c %S/inputs/module.cu -o %t.cubin
// FLAGS: -lcuda
// GPU-ONLY: uses the driver API
#include <cuda.h>

#include <string>

#include "program.h"

static void check(CUresult result) { failures += result != CUDA_SUCCESS; }

int main(int argc, char** argv) {
  const int n = 100;
  int count = isFixed(argc, argv) ? n : n + 1;
  const std::string path = std::string(argv[0]) + ".cubin";
  CUcontext context;
  check(cuInit(0));
  check(cuCtxCreate(&context, nullptr, 0, 0));

  CUmodule module;
  CUlibrary library;
  CUfunction iota;
  CUkernel negate;
  check(cuModuleLoad(&module, path.c_str()));
  check(cuModuleGetFunction(&iota, module, "iota"));
  check(cuLibraryLoadFromFile(&library, path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cuLibraryGetKernel(&negate, library, "negate"));

  CUdeviceptr plain, managed;
  check(cuMemAlloc(&plain, n * sizeof(int)));
  check(cuMemAllocManaged(&managed, n * sizeof(int), CU_MEM_ATTACH_GLOBAL));
  void* params[] = {&plain, &count};
  check(cuLaunchKernel(iota, 1, 1, 1, 128, 1, 1, 0, nullptr, params, nullptr));  // EXPECT at=launch kind=out-of-bounds allocation.api=cuMemAlloc

  struct __attribute__((packed)) {
    CUdeviceptr data;
    int count;
  } packed{managed, count};
  size_t size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  check(cuLaunchKernel(CUfunction(negate), 1, 1, 1, 128, 1, 1, 0, nullptr, nullptr, extra));  // EXPECT at=launch kind=out-of-bounds allocation.api=cuMemAllocManaged
  check(cuCtxSynchronize());

  int host[n + 1] = {};
  check(cuMemcpyDtoH(host, plain, count * sizeof(int)));  // EXPECT kind=out-of-bounds access=read
  failures += host[n - 1] != n - 1 || reinterpret_cast<int*>(managed)[n - 1] != -1;
  size_t rangeBytes = 0;
  check(cuMemGetAddressRange(nullptr, &rangeBytes, plain));
  failures += rangeBytes != n * sizeof(int);
  check(cuMemFree(plain));
  check(cuMemFree(managed));
  check(cuModuleUnload(module));
  check(cuLibraryUnload(library));
  check(cuCtxDestroy(context));
  return failures;
}
