// Calls that name a range of memory without copying it then and there, and copies that overrun the
// host's side.
#include <cstdlib>
#include <vector>

#include "program.h"

int main(int argc, char** argv) {
  const size_t bytes = isFixed(argc, argv) ? 1024 : 1088;
  void *to = deviceZeros<char>(1024), *from = deviceZeros<char>(2048), *managed = nullptr;
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  check(cudaMallocManaged(&managed, 1024));
  check(cudaStreamCreate(&stream));
  check(cudaGraphCreate(&graph, 0));

  const cudaMemsetParams set{to, 0, 0, 4, bytes / 4, 1};
  check(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &set));  // EXPECT kind=out-of-bounds access=write
  check(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, from, to, 1024, cudaMemcpyDefault));
  check(cudaGraphMemcpyNodeSetParams1D(node, from, to, bytes, cudaMemcpyDefault));  // EXPECT kind=out-of-bounds access=read

  void *targets[] = {managed, to}, *sources[] = {from, from};
  size_t sizes[] = {16, bytes}, firstUse = 0;
  cudaMemcpyAttributes how{};
  how.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  check(cudaMemcpyBatchAsync(targets, sources, sizes, 2, &how, &firstUse, 1, stream));  // EXPECT kind=out-of-bounds
  const cudaMemLocation device{cudaMemLocationTypeDevice, 0};
  check(cudaMemPrefetchAsync(managed, bytes, device, 0, stream));  // EXPECT kind=out-of-bounds
  check(cudaMemAdvise(managed, bytes, cudaMemAdviseSetReadMostly, device));  // EXPECT kind=out-of-bounds
  check(cudaMemcpyPeer(to, 0, from, 0, bytes));  // EXPECT kind=out-of-bounds
  check(cudaMemset3D({to, bytes, bytes, 1}, 0, {bytes, 1, 1}));  // EXPECT kind=out-of-bounds

  char onStack[1024];
  std::vector<char> onHeap(1024);
  check(cudaMemcpy(onStack, from, bytes, cudaMemcpyDeviceToHost));  // EXPECT kind=out-of-bounds allocation.size=1024
  check(cudaMemcpy(onHeap.data(), from, bytes, cudaMemcpyDeviceToHost));  // EXPECT kind=out-of-bounds access=write
  check(cudaMemcpy(from, onHeap.data(), bytes, cudaMemcpyHostToDevice));  // EXPECT kind=out-of-bounds access=read
  check(cudaDeviceSynchronize());
  return failures;
}
