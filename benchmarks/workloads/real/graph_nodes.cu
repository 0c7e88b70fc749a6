// A graph of 768 small nodes, replayed: element-wise steps, gathers, and sums over a list of
// buffers that the kernel reads from memory.
#include "workload.h"

constexpr int kStages = 256, kCount = 4096, kInputs = 4, kReplays = 2;
constexpr int kThreads = 256;

__global__ void advance(const unsigned* in, unsigned* out, int count, unsigned salt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] * 3 + salt;
}

__global__ void permute(const unsigned* in, const int* order, unsigned* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[order[i]];
}

__global__ void combine(const unsigned* const* inputs, int inputCount, unsigned* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  unsigned sum = 0;
  for (int input = 0; input < inputCount; ++input) sum += inputs[input][i];
  out[i] = sum;
}

static double run(int reps) {
  Rng rng(112);
  std::vector<unsigned> want(kCount);
  std::vector<int> order(kCount);
  for (unsigned& value : want) value = rng.next();
  for (int& index : order) index = rng.below(kCount);
  const DeviceBuffer<unsigned> first(want), advanced(kCount), state(kCount);
  const DeviceBuffer<int> d_order(order);
  std::vector<std::vector<unsigned>> history(kInputs, std::vector<unsigned>(kCount));
  std::vector<DeviceBuffer<unsigned>> buffers;
  std::vector<unsigned*> pointers;
  pointers.reserve(kInputs);
  for (const auto& past : history) pointers.push_back(buffers.emplace_back(past).get());
  const DeviceBuffer<unsigned*> inputs(pointers);

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  const int blocks = ceil_div(kCount, kThreads);
  for (int stage = 0; stage < kStages; ++stage) {
    advance<<<blocks, kThreads, 0, stream>>>(stage == 0 ? first.get() : state.get(), advanced.get(),
                                             kCount, stage);
    permute<<<blocks, kThreads, 0, stream>>>(advanced.get(), d_order.get(),
                                             pointers[stage % kInputs], kCount);
    combine<<<blocks, kThreads, 0, stream>>>(inputs.get(), std::min(stage + 1, kInputs),
                                             state.get(), kCount);
  }
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&exec, graph, 0));
  auto step = [&] {
    for (int i = 0; i < kReplays; ++i) CHECK(cudaGraphLaunch(exec, stream));
  };
  run_once(step);

  for (int stage = 0; stage < kStages; ++stage) {
    for (int i = 0; i < kCount; ++i) history[stage % kInputs][i] = want[order[i]] * 3 + stage;
    std::fill(want.begin(), want.end(), 0);
    for (const auto& past : history) {
      for (int i = 0; i < kCount; ++i) want[i] += past[i];
    }
  }
  const std::vector<unsigned> got = state.download();
  for (int i = 0; i < kCount; ++i) expect_equal("state", i, got[i], want[i]);
  const double ms = median_ms(reps, step);
  CHECK(cudaGraphExecDestroy(exec));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaStreamDestroy(stream));
  return ms;
}

int main(int argc, char** argv) { return workload_main("graph_nodes", run, argc, argv); }
