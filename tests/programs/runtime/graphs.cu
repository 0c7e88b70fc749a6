// Overruns buffers from a node made by hand, from an updated node, and from a graph's own memory.
#include "inputs/fill.h"
#include "program.h"

int main(int argc, char** argv) {
  const int n = 100, wanted = isFixed(argc, argv) ? n : n + 1;
  int* data = nullptr;
  check(cudaMalloc(&data, n * sizeof(int)));
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));

  int count = wanted;
  void* args[] = {&data, &count};
  cudaKernelNodeParams params{reinterpret_cast<void*>(fill<0>), 1, 32, 0, args, nullptr};
  cudaGraph_t graph;
  cudaGraphNode_t first, second;
  cudaGraphExec_t exec;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &params));  // EXPECT at=launch kind=out-of-bounds
  count = n;
  params.func = reinterpret_cast<void*>(fill<1>);
  check(cudaGraphAddKernelNode(&second, graph, &first, 1, &params));
  check(cudaGraphInstantiate(&exec, graph, 0));
  check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
  count = wanted;
  check(cudaGraphExecKernelNodeSetParams(exec, second, &params));  // EXPECT at=launch kind=out-of-bounds
  check(cudaGraphLaunch(exec, stream));

  int* scratch = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMallocAsync(&scratch, n * sizeof(int), stream));
  fill<2><<<1, 32, 0, stream>>>(scratch, wanted);  // EXPECT at=launch kind=out-of-bounds allocation.size=400
  check(cudaMemcpyAsync(data, scratch, n * sizeof(int), cudaMemcpyDeviceToDevice, stream));
  check(cudaFreeAsync(scratch, stream));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph, 0));
  for (int replay = 0; replay < 3; ++replay) check(cudaGraphLaunch(exec, stream));
  int last = 0;
  check(cudaMemcpy(&last, data + n - 1, sizeof last, cudaMemcpyDeviceToHost));
  return failures + (last != n - 1);
}
