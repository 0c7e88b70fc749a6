// Frees stream-ordered buffers on one stream while another's kernel still runs, each time after
// ordering the two in some way; nothing is wrong.
#include "program.h"

__global__ void slowRead(const int* in, int* out) {
  for (const long long start = clock64(); clock64() - start < 20'000'000;) {
  }
  out[threadIdx.x] = in[threadIdx.x];
}

int main() {
  cudaStream_t owner, user, middle;
  for (cudaStream_t* stream : {&owner, &user, &middle}) {
    check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
  }
  cudaEvent_t used, passedOn;
  check(cudaEventCreate(&used));
  check(cudaEventCreate(&passedOn));
  int* out = nullptr;
  check(cudaMalloc(&out, 128));
  for (int way = 0; way < 3; ++way) {
    int* block = nullptr;
    check(cudaMallocAsync(&block, 128, owner));
    check(cudaStreamSynchronize(owner));
    slowRead<<<1, 32, 0, user>>>(block, out);
    check(cudaEventRecord(used, user));
    slowRead<<<1, 32, 0, user>>>(out, out);
    if (way == 0) check(cudaStreamWaitEvent(owner, used));
    if (way == 1) check(cudaEventSynchronize(used));
    if (way == 2) {
      check(cudaStreamWaitEvent(middle, used));
      check(cudaEventRecord(passedOn, middle));
      check(cudaStreamWaitEvent(owner, passedOn));
    }
    check(cudaFreeAsync(block, owner));
    check(cudaDeviceSynchronize());
  }
  return failures;
}
