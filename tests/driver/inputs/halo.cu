// Reads one element too many, for two seconds, and never uses it.
#include <cstdio>

__global__ void exchangeHalo(const volatile int* row, int* isDone) {
  const auto now = [] { return __nvvm_read_ptx_sreg_globaltimer(); };
  for (const auto start = now(); now() - start < 2'000'000'000;) (void)row[4];
  *isDone = 1;
}

int main() {
  int *row = nullptr, *isDone = nullptr;
  cudaMalloc(&row, 4 * sizeof(int));
  cudaMallocManaged(&isDone, sizeof(int));
  *isDone = 0;
  exchangeHalo<<<1, 1>>>(row, isDone);
  cudaDeviceSynchronize();
  std::printf("done: %d\n", *isDone);
}
