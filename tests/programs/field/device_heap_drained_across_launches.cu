// Builds a private lookup table on the device heap in every thread and never frees it, so after a
// few launches malloc returns null and the table is written there.
#include <cstdlib>
#include <vector>

#include "program.h"

__global__ void look_up(int entries, int step, int* out, bool release) {
  int* table = static_cast<int*>(malloc(entries * sizeof(int)));
  for (int i = 0; i < entries; ++i)
    table[i] = i * step;  // EXPECT kind=null-pointer access=write
  out[threadIdx.x] = table[threadIdx.x % entries];  // MAY-REPORT
  if (release) free(table);
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int threads = 128, entries = 1000, launches = 48;  // about 0.5 MiB per launch
  check(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 << 20));
  int* d_out;
  check(cudaMalloc(&d_out, threads * sizeof(int)));

  std::vector<int> out(threads);
  for (int step = 1; step <= launches; ++step) {
    look_up<<<1, threads>>>(entries, step, d_out, fixed);
    check(cudaGetLastError());
    check(cudaMemcpy(out.data(), d_out, threads * sizeof(int), cudaMemcpyDeviceToHost));
    for (int t = 0; t < threads; ++t) failures += out[t] != t * step;
    if (failures) break;
  }
  check(cudaFree(d_out));
  return fixed && failures ? 1 : 0;
}
