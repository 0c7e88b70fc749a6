// Asks for too much memory, sees the error and settles for less; nothing is wrong.
__global__ void mark(char* buffer) { buffer[threadIdx.x] = 1; }

int main() {
  char *buffer = nullptr, last = 0;
  if (cudaMalloc(&buffer, size_t{1} << 50) != cudaErrorMemoryAllocation) return 1;
  if (cudaGetLastError() != cudaErrorMemoryAllocation) return 1;
  bool ok = cudaMalloc(&buffer, 64) == cudaSuccess;
  mark<<<1, 64>>>(buffer);
  ok &= cudaGetLastError() == cudaSuccess;
  ok &= cudaMemcpy(&last, buffer + 63, 1, cudaMemcpyDeviceToHost) == cudaSuccess;
  ok &= cudaFree(buffer) == cudaSuccess;
  return ok && last == 1 ? 0 : 1;
}
