// Doubles `count` elements of a framework's tensor.
__global__ void scale(float* data, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) data[i] *= 2;
}

extern "C" int doubleEach(float* data, int count) {
  scale<<<(count + 255) / 256, 256>>>(data, count);
  return cudaDeviceSynchronize();
}
