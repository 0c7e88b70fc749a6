// Fills an array with even numbers. The launch rounds 1000 elements up to 1024 threads, and the
// kernel forgets to turn the spare ones away. Without the sanitizer, nothing seems wrong.
#include <cstdio>

__global__ void fill_even(int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 2 * i;
}

int main() {
  const int count = 1000;
  int* numbers = nullptr;
  cudaMalloc(&numbers, count * sizeof(int));
  fill_even<<<(count + 255) / 256, 256>>>(numbers);

  int last = 0;
  cudaMemcpy(&last, numbers + count - 1, sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(numbers);
  std::printf("the last number is %d\n", last);
}
