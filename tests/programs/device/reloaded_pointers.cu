// Kernels that name a table's pointer anew after each store, so that the compiler loads it again.
// The pass loads it once, which must not show where a store does change the table.
#include <cstdlib>

#include "program.h"

constexpr int kCount = 40;

struct Lists {
  int** rows;
  int* sizes;
};

__global__ void addToRows(Lists lists, int* const* addends) {
  const int row = blockIdx.x;
  for (int i = threadIdx.x; i < lists.sizes[row]; i += blockDim.x)
    lists.rows[row][i] += addends[row][i] + 1;  // EXPECT kind=out-of-bounds block=1,0,0 thread=7,0,0 allocation.offset=156
}

// The first round sends the others to another buffer.
__global__ void redirect(void** table, void* value, int count) {
  for (int i = 0; i < count; ++i) static_cast<void**>(table[0])[i] = value;
}

// The same, through a parameter.
__global__ void replace(int** table, int** slot, int* other, int count) {
  for (int i = 0; i < count; ++i) {
    table[0][i] += 1;
    *slot = other;
  }
}

// The loop overwrites its own limit.
__global__ void shorten(Lists lists) {
  for (int i = 0; i < lists.sizes[0]; ++i) lists.rows[0][i] = 2;
}

// A variable's store may be what the later load reads.
__global__ void pickFromLocal(int* const* table, int which, int count) {
  int* choices[2] = {table[0], table[0]};
  for (int i = 0; i < count; ++i) {
    choices[which][i] += 1;
    choices[i % 2] = table[1];
  }
}

// No round, and so no use of a table that is not there.
__global__ void fillNothing(int** table, int count) {
  for (int i = 0; i < count; ++i) table[0][i] = 1;
}

template <class T>
T* pairOf(T first, T second) {
  const T values[] = {first, second};
  T* pair = deviceZeros<T>(2);
  check(cudaMemcpy(pair, values, sizeof values, cudaMemcpyHostToDevice));
  return pair;
}

template <class T>
void expect(const T* place, T value) {
  if (readBack(place) != value) std::abort();
}

int main(int argc, char** argv) {
  const int bug = isFixed(argc, argv) ? 0 : 1;
  const auto zeros = [] { return deviceZeros<int>(kCount); };

  int* first = zeros();
  int* second = deviceZeros<int>(kCount - bug);
  addToRows<<<2, 8>>>({pairOf(first, second), pairOf(kCount, kCount)}, pairOf(zeros(), zeros()));
  expect(first + kCount - 1, 1);
  expect(second + kCount - 2, 1);

  void** table = deviceZeros<void*>(kCount);
  check(cudaMemcpy(table, &table, sizeof table, cudaMemcpyHostToDevice));
  void** other = deviceZeros<void*>(kCount);
  auto* value = static_cast<void*>(other);
  redirect<<<1, 1>>>(table, value, kCount);
  expect<void*>(table + 1, nullptr);
  expect(other + kCount - 1, value);

  first = zeros();
  second = zeros();
  int** slots = pairOf(first, first);
  replace<<<1, 1>>>(slots, slots, second, kCount);
  expect(first, 1);
  expect(first + 1, 0);
  expect(second + 1, 1);

  int* sizes = zeros();
  check(cudaMemcpy(sizes, &kCount, sizeof kCount, cudaMemcpyHostToDevice));
  shorten<<<1, 1>>>({pairOf(sizes, sizes), sizes});
  expect(sizes + 1, 2);
  expect(sizes + 2, 0);

  first = zeros();
  second = zeros();
  pickFromLocal<<<1, 1>>>(pairOf(first, second), 0, kCount);
  expect(first + 1, 0);
  expect(second + 1, 1);

  fillNothing<<<1, 1>>>(nullptr, 0);
  check(cudaDeviceSynchronize());
  return bug == 0 && failures != 0 ? 1 : 0;
}
