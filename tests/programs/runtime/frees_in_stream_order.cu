// Memory changes hands between kernels that load their pointers, with no wait in between. The slow
// first kernel keeps all the others queued while the host goes on.
#include <cudamem.h>

#include "program.h"

__global__ void delay() {
  for (const long long start = clock64(); clock64() - start < 100'000'000;) {
  }
}

__global__ void publish(int** slot, int* buffer) { *slot = buffer; }

__global__ void fillInTime(int** slot) { (*slot)[threadIdx.x] = 1; }

__global__ void fillLate(int** slot) {
  (*slot)[threadIdx.x] = 1;  // EXPECT kind=use-after-free count=32
}

__global__ void fillInGraph(int** slot) {
  (*slot)[threadIdx.x] = 1;  // EXPECT kind=use-after-free count=32
}

__global__ void fillPoolBlock(int** slot) {
  (*slot)[threadIdx.x] = 1;  // EXPECT kind=out-of-bounds count=24 allocation.size=32
}

__global__ void fillGraphsMemory(int* buffer) {
  buffer[threadIdx.x] = 1;  // EXPECT kind=use-after-free count=32
}

template <class Record>
cudaGraphExec_t capture(cudaStream_t stream, Record record) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  record();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&exec, graph));
  return exec;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  int **slot = deviceZeros<int*>(1), *pool = deviceZeros<int>(1024), *buffer = nullptr,
      *made = nullptr;
  const auto replayFill = capture(stream, [&] { fillInGraph<<<1, 32, 0, stream>>>(slot); });
  const auto make = capture(stream, [&] { check(cudaMallocAsync(&made, 128, stream)); });
  delay<<<1, 1, 0, stream>>>();

  for (int round = 0; round < 3; ++round) {
    check(cudaMallocAsync(&buffer, 128, stream));
    publish<<<1, 1, 0, stream>>>(slot, buffer);
    fillInTime<<<1, 32, 0, stream>>>(slot);
    check(cudaGraphLaunch(replayFill, stream));
    check(cudaFreeAsync(buffer, stream));
  }
  if (!fixed) fillLate<<<1, 32, 0, stream>>>(slot);
  if (!fixed) check(cudaGraphLaunch(replayFill, stream));

  cudamem_pool_alloc(pool + 64, 128);
  publish<<<1, 1, 0, stream>>>(slot, pool + 64);
  fillPoolBlock<<<1, 32, 0, stream>>>(slot);
  cudamem_pool_free(pool + 64);
  cudamem_pool_alloc(pool + 64, 32);
  fillPoolBlock<<<1, fixed ? 8 : 32, 0, stream>>>(slot);

  for (int round = 0; round < 2; ++round) {
    check(cudaGraphLaunch(make, stream));
    fillGraphsMemory<<<1, 32, 0, stream>>>(made);
    check(cudaFreeAsync(made, stream));
  }
  if (!fixed) fillGraphsMemory<<<1, 32, 0, stream>>>(made);
  check(cudaDeviceSynchronize());
  return failures;
}
