// An instruction that the CPU lacks stops the program, but only if it runs.
// CPU-ONLY: a GPU has the instruction
// EXIT: 69
// REPORT: cannot run the instruction tex.1d
// REPORT: texture_is_refused.cu:10
#include "../program.h"

__global__ void fetch(float* out, cudaTextureObject_t texture, bool isUsed) {
  if (!isUsed) return;
  *out = tex1Dfetch<float>(texture, 0);
}

int main(int argc, char** argv) {
  float* out = nullptr;
  check(cudaMalloc(&out, sizeof(float)));
  fetch<<<1, 1>>>(out, 0, !isFixed(argc, argv));
  check(cudaDeviceSynchronize());
  return failures != 0;
}
