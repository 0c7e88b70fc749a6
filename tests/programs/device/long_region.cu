// One test covers hundreds of accesses, and the copy that asks about each is cut into pieces. Only
// the faulty accesses are left out, and the sum goes through the pieces with its rounding.
// LEVELS: O2
#include <cmath>
#include <cstdlib>

#include "program.h"

constexpr int kTaps = 300;

__global__ void filter(float* const* rows, float* out) {
  const float* row = rows[0];
  float sum = 0;
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    sum = fmaf(sum, 0.99F, row[tap]);  // EXPECT kind=out-of-bounds access=read space=global
  }
  *out = sum;
}

int main(int argc, char** argv) {
  const int length = isFixed(argc, argv) ? kTaps : kTaps - 3;
  float values[kTaps] = {};
  for (int i = 0; i < length; ++i) values[i] = static_cast<float>(i) / 7;
  float expected = 0;
  for (const float value : values) expected = std::fma(expected, 0.99F, value);

  float* row = deviceZeros<float>(length);
  check(cudaMemcpy(row, values, length * sizeof(float), cudaMemcpyHostToDevice));
  float** rows = deviceZeros<float*>(1);
  check(cudaMemcpy(rows, &row, sizeof row, cudaMemcpyHostToDevice));
  float* out = deviceZeros<float>(1);
  // A child graph runs the variant that asks the table.
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  filter<<<1, 1, 0, stream>>>(rows, out);
  check(cudaStreamEndCapture(stream, &graph));
  cudaGraph_t parent = nullptr;
  cudaGraphNode_t node = nullptr;
  check(cudaGraphCreate(&parent, 0));
  check(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, graph));
  check(cudaGraphInstantiate(&replay, parent));
  check(cudaGraphLaunch(replay, stream));
  check(cudaStreamSynchronize(stream));
  if (readBack(out) != expected) std::abort();
  return failures;
}
