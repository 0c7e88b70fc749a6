// Replays a CUDA graph that appends a row to a log each time, but replays it once more than the log
// has rows.
#include <vector>

#include "program.h"

__global__ void append_row(int* log, const int* step) {
  int slot = *step * blockDim.x + threadIdx.x;
  log[slot] = slot;  // EXPECT kind=out-of-bounds access=write space=global size=4
}

__global__ void advance(int* step) { ++*step; }

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int rows = 4, width = 64, n = rows * width, replays = fixed ? rows : rows + 1;
  int *log = nullptr, *step = nullptr;
  check(cudaMalloc(&log, n * sizeof(int)));
  check(cudaMalloc(&step, sizeof(int)));
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  check(cudaMemsetAsync(step, 0, sizeof(int), stream));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  append_row<<<1, width, 0, stream>>>(log, step);
  advance<<<1, 1, 0, stream>>>(step);
  check(cudaGetLastError());
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph, 0));
  for (int r = 0; r < replays; ++r) check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
  std::vector<int> h(n);
  check(cudaMemcpy(h.data(), log, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += h[i] != i;
  check(cudaGraphExecDestroy(exec));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  check(cudaFree(log));
  check(cudaFree(step));
  return fixed && failures ? 1 : 0;
}
