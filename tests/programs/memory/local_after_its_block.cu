// Uses local variables and temporaries after the blocks that held them have ended.
// FLAG-ONLY: PTX has one block of local memory for a whole function
// REPORT: variable 'inner'
#include "program.h"

__device__ const int& smaller(const int& left, const int& right) {
  return right < left ? right : left;
}

struct Holder {
  int* pointer;
};

__device__ __noinline__ void keep(Holder& holder, int* pointer) { holder.pointer = pointer; }

__device__ __noinline__ int fetch(const int* pointer) {
  return *pointer;  // EXPECT kind=use-after-scope
}

__global__ void afterBlocks(const int* bug, int* out) {
  int outer = 5;
  int* pointer = &outer;
  if (*bug != 0) {
    int inner = out[0];
    pointer = &inner;
  }
  out[0] = *pointer;  // EXPECT kind=use-after-scope access=read space=local

  const int& least = smaller(out[0], 9 - 10 * *bug);
  out[1] = least;  // EXPECT kind=use-after-scope access=read

  Holder holder{&outer};
  for (int round = 0; round < 3 + *bug; ++round) {
    int counts[4] = {round, 1, 2, 3};
    keep(holder, counts);
    out[2] += holder.pointer[round];
    if (*bug == 0) keep(holder, &outer);
  }
  *holder.pointer = 6;  // EXPECT kind=use-after-scope access=write

  {
    int last = out[2];
    pointer = *bug != 0 ? &last : &outer;
    out[3] = fetch(&last);
  }
  out[3] += fetch(pointer);
}

int main(int argc, char** argv) {
  int* out = deviceZeros<int>(4);
  afterBlocks<<<1, 1>>>(deviceValue(isFixed(argc, argv) ? 0 : 1), out);
  failures += readBack(out + 1) != 5 || readBack(out + 3) != 9;
  return failures != 0 ? 1 : 0;
}
