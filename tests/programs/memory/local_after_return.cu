// Uses local variables after their function has returned, through a result and through memory.
// REPORT: use-after-scope read of 4 bytes in local memory
#include "program.h"

struct Cursor {
  int value;
  __device__ __noinline__ const int& operator*() const { return value; }
};

__device__ __noinline__ const int& behind(const Cursor& cursor, int steps) {
  const Cursor earlier{cursor.value - steps};
  return *(steps == 0 ? cursor : earlier);
}

struct View {
  const int* data;
  int size;
};

__device__ __noinline__ void describe(View& view, const int* kept, int seed) {
  int scratch[4];
  for (int i = 0; i < 4; ++i) scratch[i] = seed + i;
  view = {seed == 0 ? kept : scratch, 4};
}

__device__ __noinline__ int lastOf(const View& view) {
  return view.data[view.size - 1];  // EXPECT kind=use-after-scope space=local
}

__global__ void afterReturn(const int* bug, int* out) {
  const Cursor cursor{7};
  out[0] = behind(cursor, *bug);  // EXPECT kind=use-after-scope access=read space=local
  const int kept[4] = {1, 2, 3, out[0]};
  View view;
  describe(view, kept, *bug);
  out[1] = lastOf(view);
}

// Its variables lie where those of the functions above did, and it counts one of them from one.
__device__ __noinline__ int sumFromOne(View& view, int count) {
  int terms[6];
  for (int i = 0; i < 6; ++i) terms[i] = i;
  *const_cast<const int* volatile*>(&view.data) = terms - 1;
  const int* fromOne = *const_cast<const int* volatile*>(&view.data);
  int sum = 0;
  for (int i = 1; i <= count; ++i) sum += fromOne[i];
  return sum;
}

__global__ void reusesStack(const int* zero, int* out) {
  View view;
  describe(view, out, *zero);
  out[2] = sumFromOne(view, 6 + *zero);
}

int main(int argc, char** argv) {
  int* out = deviceZeros<int>(3);
  afterReturn<<<1, 1>>>(deviceValue(isFixed(argc, argv) ? 0 : 1), out);
  reusesStack<<<1, 1>>>(deviceValue(0), out);
  failures += readBack(out + 1) != 7 || readBack(out + 2) != 15;
  return failures != 0 ? 1 : 0;
}
