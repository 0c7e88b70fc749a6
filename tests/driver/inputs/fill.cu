// Has `threads` threads write to four elements, and does not wait for them.
__global__ void fill(int* out) { out[threadIdx.x] = 1; }

extern "C" void fillFour(int threads) {
  int* out = nullptr;
  cudaMalloc(&out, 4 * sizeof(int));
  fill<<<1, threads>>>(out);
}
