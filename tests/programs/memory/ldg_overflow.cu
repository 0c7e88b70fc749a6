// Gathers from a table with __ldg, but treats 1-based ids as 0-based, so the highest id reads past
// the end.
#include <vector>

#include "program.h"

__global__ void gather(const float* __restrict__ table, const int* __restrict__ ids, int first_id,
                       float* out) {
  int slot = ids[threadIdx.x] - first_id;
  float v = __ldg(table + slot);  // EXPECT kind=out-of-bounds access=read space=global size=4 block=0,0,0 thread=49,0,0
  out[threadIdx.x] = v;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 50;
  std::vector<float> values(n);
  std::vector<int> numbers(n);
  for (int i = 0; i < n; ++i) values[i] = 0.25f * i, numbers[i] = i + 1;
  float *table = nullptr, *out = nullptr;
  int* ids = nullptr;
  check(cudaMalloc(&table, n * sizeof(float)));
  check(cudaMalloc(&ids, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(float)));
  check(cudaMemcpy(table, values.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  check(cudaMemcpy(ids, numbers.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  gather<<<1, n>>>(table, ids, fixed ? 1 : 0, out);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<float> got(n);
  check(cudaMemcpy(got.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost));
  failures += got != values;
  check(cudaFree(table));
  check(cudaFree(ids));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
