// Intercepted calls that the other programs do not make, each with the answer that it should give.
#include "program.h"

__global__ void store(int* out, int value) { *out = value; }

int main() {
  int *out = deviceZeros<int>(1), value = 1, blocks = 0, blocksWithFlags = 0;
  check(cudaFuncSetCacheConfig(store, cudaFuncCachePreferL1));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reinterpret_cast<void*>(store), 32,
                                                      0));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocksWithFlags, store, 32, 0, 0));
  failures += blocks == 0 || blocks != blocksWithFlags;

  cudaGraph_t graph = nullptr;
  cudaGraphNode_t allocation = nullptr, node = nullptr;
  cudaGraphExec_t exec = nullptr;
  void* arguments[] = {&out, &value};
  const cudaKernelNodeParams kernel{reinterpret_cast<void*>(store), 1, 1, 0, arguments};
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
  check(cudaGraphInstantiate(&exec, graph));
  value = 2;
  check(cudaGraphKernelNodeSetParams(node, &kernel));
  cudaGraphExecUpdateResultInfo result{};
  check(cudaGraphExecUpdate(exec, graph, &result));
  check(cudaGraphLaunch(exec, nullptr));
  failures += readBack(out) != 2;

  cudaMemAllocNodeParams memory{};
  memory.poolProps.allocType = cudaMemAllocationTypePinned;
  memory.poolProps.location = {cudaMemLocationTypeDevice, 0};
  memory.bytesize = sizeof(int);
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &memory));
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphLaunch(exec, nullptr));
  out = static_cast<int*>(memory.dptr);
  const cudaLaunchConfig_t config{1, 1};
  check(cudaLaunchKernelExC(&config, reinterpret_cast<void*>(store), arguments));

  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  check(cudaStreamAddCallback(
      nullptr, [](cudaStream_t, cudaError_t, void* data) { *static_cast<int*>(data) = 3; }, &blocks,
      0));
  check(cudaEventRecordWithFlags(event, nullptr, 0));
  while (cudaEventQuery(event) == cudaErrorNotReady) {
  }
  check(cudaEventDestroy(event));
  failures += blocks != 3 || readBack(out) != 2;
  check(cudaFree(out));
  return failures;
}
