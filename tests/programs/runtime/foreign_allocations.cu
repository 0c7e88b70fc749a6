// Overruns memory that an unchecked library allocated, and that is known only through a loaded
// pointer, also in a graph that the library launches.
// BEFORE: -shared -fPIC %S/inputs/plain_library.cu %cuda/lib64/libcudart_static.a -Wl,--exclude-libs,ALL -o %t.so
// GPU-ONLY: the library has its own cudart
#include "inputs/foreign_memory.h"
#include "program.h"

int main(int argc, char** argv) {
  const int extra = isFixed(argc, argv) ? 0 : 1;
  const PlainLibrary library(argv[0]);
  int* first = library.allocateInts(100);
  int** slot = nullptr;
  check(cudaMallocManaged(&slot, sizeof *slot));
  *slot = first;
  fillThrough<0><<<1, 32>>>(slot, 100 + extra);  // EXPECT at=launch kind=out-of-bounds allocation.size=400
  check(cudaDeviceSynchronize());

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  fillThrough<1><<<1, 32, 0, stream>>>(slot, 120 + extra);  // EXPECT at=launch kind=out-of-bounds allocation.size=480
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph, 0));
  library.freeInts(first);
  *slot = library.allocateInts(120);
  failures += library.replay(exec);
  return failures;
}
