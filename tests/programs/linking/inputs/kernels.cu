#include "kernels.cuh"

__global__ void fillSpan(Span span, char value) { span.data[span.first + threadIdx.x] = value; }

template <int Step>
__global__ void addStep(int* data) {
  data[threadIdx.x] += Step;
}
template __global__ void addStep<2>(int* data);

extern "C" __global__ void negate(int* data) { data[threadIdx.x] = -data[threadIdx.x]; }
