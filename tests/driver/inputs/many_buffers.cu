// many_buffers COUNT: keeps so many buffers, and reaches each through a pointer in memory.
#include <cstdlib>

__global__ void publish(int** slot, int* buffer) { *slot = buffer; }
__global__ void touch(int** slot) { **slot = 1; }

int main(int, char** argv) {
  int **slot = nullptr, *buffer = nullptr;
  cudaMalloc(&slot, sizeof buffer);
  for (int i = std::atoi(argv[1]); i > 0; --i) cudaMalloc(&buffer, 64);
  publish<<<1, 1>>>(slot, buffer);
  for (int i = std::atoi(argv[1]); i > 0; --i) {
    touch<<<1, 1>>>(slot);
    if (argv[2] != nullptr) cudaDeviceSynchronize();
  }
  return cudaDeviceSynchronize();
}
