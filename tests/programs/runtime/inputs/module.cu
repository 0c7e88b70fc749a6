// Built alone, to an image that a program loads for itself.
extern "C" __global__ void iota(int* out, int count) {
  if (threadIdx.x < count) out[threadIdx.x] = threadIdx.x;  // MAY-REPORT
}

extern "C" __global__ void negate(int* data, int count) {
  if (threadIdx.x < count) data[threadIdx.x] = -1;  // MAY-REPORT
}
