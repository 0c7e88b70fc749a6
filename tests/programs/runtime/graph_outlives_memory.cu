// Graphs that use a buffer which was freed between replays, memory that they have freed
// themselves, and a local variable of a function that has returned.
// LEVELS: O2 lifted
#include "inputs/fill.h"
#include "program.h"

static cudaStream_t stream;

static cudaGraphExec_t endCapture() {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  check(cudaGraphDestroy(graph));
  return exec;
}

static void replay(cudaGraphExec_t exec) {
  check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));
}

__attribute__((noinline)) static void upload(int* to, int* lasting) {
  int local[4];
  int* from = lasting != nullptr ? lasting : local;
  from[0] = 7;
  check(cudaMemcpyAsync(to, from, sizeof(int), cudaMemcpyHostToDevice, stream));  // EXPECT kind=use-after-scope access=read size=4
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 100;
  check(cudaStreamCreate(&stream));

  int* data = deviceZeros<int>(n);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  fill<0><<<1, 32, 0, stream>>>(data, n);  // EXPECT at=launch kind=use-after-free allocation.size=400
  cudaGraphExec_t exec = endCapture();
  replay(exec);
  failures += readBack(data + n - 1) != n - 1;
  if (!fixed) check(cudaFree(data));
  replay(exec);
  check(cudaGraphExecDestroy(exec));

  // The second block may get the first one's address.
  int *scratch = nullptr, *next = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMallocAsync(&scratch, n * sizeof(int), stream));
  fill<1><<<1, 32, 0, stream>>>(scratch, n);
  check(cudaFreeAsync(scratch, stream));
  fill<2><<<1, 32, 0, stream>>>(scratch, fixed ? 0 : n);  // EXPECT at=launch kind=use-after-free
  check(cudaMallocAsync(&next, n * sizeof(int), stream));
  fill<1><<<1, 32, 0, stream>>>(next, n);
  check(cudaFreeAsync(next, stream));
  exec = endCapture();
  for (int round = 0; round < 2; ++round) replay(exec);

  int lasting = 0;
  int* target = deviceZeros<int>(1);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  upload(target, fixed ? &lasting : nullptr);
  replay(endCapture());
  return failures + (fixed && readBack(target) != 7);
}
