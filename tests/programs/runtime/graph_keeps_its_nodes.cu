// A graph's nodes read as the program made them, although the executable graph runs other kernels
// with more parameters.
// GPU-ONLY: the CPU backend's graphs lend no parameters
// LEVELS: O2
#include "inputs/fill.h"
#include "program.h"

constexpr int kCount = 100;

static cudaGraph_t graphThatFills(int* data, int count, cudaGraphNode_t& node) {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  void* arguments[] = {&data, &count};
  const cudaKernelNodeParams params{reinterpret_cast<void*>(fill<0>), 1, 32, 0, arguments, nullptr};
  check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  return graph;
}

static void expectAsMade(const cudaKernelNodeParams& params, const int* data, int count) {
  failures += params.func != reinterpret_cast<void*>(fill<0>);
  failures += *static_cast<int**>(params.kernelParams[0]) != data;
  failures += *static_cast<int*>(params.kernelParams[1]) != count;
}

static void expectFills(cudaGraphExec_t exec, const int* data) {
  check(cudaGraphLaunch(exec, nullptr));
  failures += readBack(data + kCount - 1) != kCount - 1;
}

int main() {
  int* data = deviceZeros<int>(kCount);
  cudaGraphNode_t node = nullptr;
  cudaGraph_t graph = graphThatFills(data, kCount, node);
  cudaGraphExec_t exec = nullptr;
  check(cudaGraphInstantiate(&exec, graph));
  expectFills(exec, data);

  cudaKernelNodeParams params{};
  check(cudaGraphKernelNodeGetParams(node, &params));
  expectAsMade(params, data, kCount);

  // The pointers that were lent above outlive another instantiation.
  cudaGraphExec_t second = nullptr;
  check(cudaGraphInstantiate(&second, graph));
  expectAsMade(params, data, kCount);

  int* other = deviceZeros<int>(kCount);
  cudaGraphExecUpdateResultInfo result{};
  check(cudaGraphExecUpdate(exec, graphThatFills(other, kCount, node), &result));
  expectFills(exec, other);
  return failures;
}
