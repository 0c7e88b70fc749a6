// Copies in three dimensions, events, a graph built by hand, and CUDA's own error codes.
#include <numeric>
#include <vector>

#include "../program.h"

#define WANT(condition) (failures += !(condition) && std::printf("wrong: %s\n", #condition))

__constant__ int step[2] = {1, 2};

__global__ void __launch_bounds__(64) advance(int* value, int times) { *value += times * step[1]; }

void copiesBoxes() {
  std::vector<char> from(5 * 4 * 3), to(2 * 2 * 2);
  std::iota(from.begin(), from.end(), 0);
  cudaPitchedPtr box{};
  check(cudaMalloc3D(&box, {5, 4, 3}));
  cudaMemcpy3DParms in{}, out{};
  in.srcPtr = {from.data(), 5, 5, 4};
  in.dstPtr = out.srcPtr = box;
  in.extent = {5, 4, 3};
  out.srcPos = {3, 2, 1};
  out.dstPtr = {to.data(), 2, 2, 2};
  out.extent = {2, 2, 2};
  in.kind = out.kind = cudaMemcpyDefault;
  check(cudaMemcpy3D(&in));
  check(cudaMemcpy3D(&out));
  WANT(to == std::vector<char>({33, 34, 38, 39, 53, 54, 58, 59}));
  check(cudaFree(box.ptr));
}

void ordersStreams(int* value) {
  cudaStream_t first, second;
  cudaEvent_t start, done;
  check(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&done));
  int staged = 10;
  check(cudaEventRecord(start, first));
  check(cudaMemcpyAsync(value, &staged, sizeof staged, cudaMemcpyHostToDevice, first));
  staged = 0;
  advance<<<1, 1, 0, first>>>(value, 3);
  check(cudaEventRecord(done, first));
  check(cudaStreamWaitEvent(second, done));
  check(cudaMemcpyAsync(&staged, value, sizeof staged, cudaMemcpyDeviceToHost, second));
  check(cudaStreamSynchronize(second));
  float milliseconds = -1;
  check(cudaEventElapsedTime(&milliseconds, start, done));
  WANT(staged == 16 && milliseconds >= 0);
}

void replaysGraph(int* value) {
  cudaGraph_t graph;
  cudaGraphNode_t set, kernel;
  cudaGraphExec_t exec;
  int times = 1, result = 0;
  void* args[] = {&value, &times};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(advance), 1, 1, 0, args};
  const cudaMemsetParams fill{value, 0, 1000, 4, 1, 1};
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  check(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fill));
  check(cudaGraphAddDependencies(graph, &set, &kernel, nullptr, 1));
  check(cudaGraphInstantiate(&exec, graph));
  times = 5;
  check(cudaGraphExecKernelNodeSetParams(exec, kernel, &launch));
  check(cudaGraphLaunch(exec, nullptr));
  check(cudaMemcpy(&result, value, sizeof result, cudaMemcpyDeviceToHost));
  WANT(result == 1010);
}

void answersAsCudaDoes() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, advance));
  WANT(attributes.maxThreadsPerBlock == 64);
  WANT(cudaSetDevice(1000) == cudaErrorInvalidDevice);
  WANT(cudaPeekAtLastError() == cudaErrorInvalidDevice);
  WANT(cudaGetLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaSuccess);
  int values[2] = {7, 8};
  check(cudaMemcpyToSymbol(step, values, sizeof values));
  check(cudaDeviceReset());
  check(cudaMemcpyFromSymbol(values, step, sizeof(int), sizeof(int)));
  WANT(values[0] == 2);
}

int main() {
  int* value = nullptr;
  check(cudaMalloc(&value, sizeof(int)));
  copiesBoxes();
  ordersStreams(value);
  replaysGraph(value);
  answersAsCudaDoes();
  return failures != 0;
}
