// A kernel that writes `count` ints. Each tag makes it another kernel, and so another finding.
#pragma once

template <int Tag>
__global__ void fill(int* out, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = i;  // MAY-REPORT
}
