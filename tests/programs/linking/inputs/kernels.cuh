// Kernels that kernels.cu defines, for other files to launch.
#pragma once

struct Span {
  int* data;
  short first;
};

__global__ void fillSpan(Span span, char value);

template <int Step>
__global__ void addStep(int* data);
extern template __global__ void addStep<2>(int* data);

extern "C" __global__ void negate(int* data);
