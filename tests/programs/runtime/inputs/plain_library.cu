// Built without the sanitizer, and with its own copy of cudart.
#include <cuda_runtime.h>

extern "C" int* allocateInts(int count) {
  int* block = nullptr;
  cudaMalloc(&block, count * sizeof(int));
  return block;
}

extern "C" void freeInts(int* block) { cudaFree(block); }

extern "C" int replay(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, nullptr);
  return cudaDeviceSynchronize();
}
