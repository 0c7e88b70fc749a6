// Finds a maximum with Thrust and with its own kernel, and correctly copies back value-and-position
// pairs whose padding bytes were never written.
// OPTIONS: uninit=1
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <vector>

#include "program.h"

struct Best {
  int value;  // four bytes of padding follow
  long long position;
};

__global__ void find_best(const int* data, int n, Best* best) {
  int position = 0;
  for (int i = 1; i < n; ++i)
    if (data[i] > data[position]) position = i;
  best->value = data[position];
  best->position = position;
}

int main() {
  const int n = 500, peak = 321;
  std::vector<int> data(n);
  for (int i = 0; i < n; ++i) data[i] = i == peak ? 1000 : i % 97;

  int* d_data;
  Best *d_best, best{};
  check(cudaMalloc(&d_data, n * sizeof(int)));
  check(cudaMalloc(&d_best, sizeof(Best)));
  check(cudaMemcpy(d_data, data.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  failures += thrust::max_element(thrust::device, d_data, d_data + n) != d_data + peak;
  find_best<<<1, 1>>>(d_data, n, d_best);
  check(cudaGetLastError());
  check(cudaMemcpy(&best, d_best, sizeof(Best), cudaMemcpyDeviceToHost));
  failures += best.value == 1000 && best.position != peak;
  check(cudaFree(d_data));
  check(cudaFree(d_best));
  return failures ? 1 : 0;
}
