// Scans for a terminator that is not there, so a checker that skips bad reads could loop for ever.
#include <vector>

#include "program.h"

__global__ void length(const int* list, long long* out) {
  long long n = 0;
  while (list[n] != -1) ++n;  // EXPECT kind=out-of-bounds access=read space=global size=4 block=0,0,0 thread=0,0,0
  *out = n;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 100;
  std::vector<int> h(n, 7);
  if (fixed) h.back() = -1;
  int* list = nullptr;
  long long *out = nullptr, found = 0;
  bool ok = cudaMalloc(&list, n * sizeof(int)) == cudaSuccess;
  ok &= cudaMalloc(&out, sizeof found) == cudaSuccess;
  ok &= cudaMemcpy(list, h.data(), n * sizeof(int), cudaMemcpyHostToDevice) == cudaSuccess;
  length<<<1, 1>>>(list, out);
  ok &= cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost) == cudaSuccess;
  ok &= cudaFree(list) == cudaSuccess;
  ok &= cudaFree(out) == cudaSuccess;
  return fixed && (!ok || found != n - 1) ? 1 : 0;
}
