// The checked variants inline these callees. That must lose no fault, and change no bit.
// REPORT: element 32 of 32
#include "program.h"

struct View {
  const float* values;
  int count;
};

__device__ __noinline__ float square(const float* from) { return *from * *from; }

__device__ __noinline__ float last(View view) {
  return view.values[view.count - 1];  // EXPECT kind=out-of-bounds access=read space=global
}

__device__ __noinline__ float lastOf(const View& view) { return last(view); }

__device__ __noinline__ void set(float* to, int index) {
  to[index] = 2;  // EXPECT kind=out-of-bounds access=write space=local
}

__device__ __noinline__ void clear(float* to) {
  *to = 0;  // EXPECT kind=null-pointer access=write
}

__global__ void use(const float* in, float* out, int extra) {
  float four[4] = {};
  set(four, 3);
  clear(out + 1);
  // Fused, this would keep the product's last bits.
  out[0] = square(in) - in[1];
  out[1] += lastOf({in, 32 + extra}) + four[threadIdx.x + 3];
  if (extra == 0) return;
  set(four, 4);
  clear(nullptr);
  out[1] = four[threadIdx.x];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const float values[2] = {1 + 0x1p-12F, 1 + 0x1p-11F};
  float* in = deviceZeros<float>(32);
  float* out = deviceZeros<float>(2);
  check(cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice));
  use<<<1, 1>>>(in, out, fixed ? 0 : 1);
  failures += readBack(out) != 0 || readBack(out + 1) != 2;
  return failures;
}
