// Kernels that take their buffers from a table of pointers. A thread may begin such a kernel again,
// so each also shows that nothing was done twice.
#include <cstdlib>

#include "program.h"

constexpr int kSide = 8;

// Unrolled, the accesses of a column share one test.
__global__ void sumColumns(const int* const* matrices, int* const* sums, int rows, int width) {
  const int* matrix = matrices[blockIdx.x];
  const int column = threadIdx.x;
  int sum = 0;
  for (int row = 0; row < rows; ++row) sum += matrix[row * width + column];  // EXPECT kind=out-of-bounds block=1,0,0 thread=7,0,0 count=1 allocation.offset=252
  sums[blockIdx.x][column] += sum;
}

__global__ void sumUpwards(const int* const* matrices, int* out, int rows, int first, int width) {
  const int* matrix = matrices[0];
  int sum = 0;
  for (int row = 0; row < rows; ++row) sum += matrix[first - row * width];  // EXPECT kind=out-of-bounds count=1 allocation.offset=-4
  *out += sum;
}

// The index wraps between two good ends.
__global__ void wrappedRows(const int* const* matrices, int* out, int rows, unsigned width) {
  const int* matrix = matrices[0];
  int sum = 0;
  for (int row = 0; row < rows; ++row) sum += matrix[row * width];  // EXPECT kind=out-of-bounds
  *out += sum;
}

__global__ void secondStore(int* const* buffers, int last) {
  int* first = buffers[0];
  int* second = buffers[1];
  first[0] += 1;
  second[last] = 1;  // EXPECT kind=out-of-bounds access=write count=1
}

__global__ void reverseRow(int* const* rows, int shift) {
  __shared__ int tile[kSide];
  int* row = rows[blockIdx.x];
  tile[threadIdx.x] = row[threadIdx.x] + 1 + threadIdx.x;
  __syncthreads();
  row[threadIdx.x + shift] = tile[kSide - 1 - threadIdx.x];  // EXPECT kind=out-of-bounds thread=7,0,0 count=2
}

// The gather lies between two loads that share a test.
__global__ void gatherBetween(const int* const* table, int i, int scale, int* out) {
  const int* data = table[0];
  const int first = data[i];
  const int gathered = data[first * scale];  // EXPECT kind=out-of-bounds count=1
  *out = first + gathered + data[i * 3 + 7];
}

__global__ void readThrough(const int* const* table, int index, int* out) {
  *out += 1 + table[0][index];  // EXPECT kind=null-pointer
}

__global__ void readFreed(const int* const* table, int* out) {
  *out += table[0][0];  // EXPECT kind=use-after-free
}

__global__ void readWord(const char* const* table, int* out) {
  *out += *reinterpret_cast<const int*>(table[0]);  // EXPECT kind=misaligned count=1
}

// The byte asks for no alignment, so the lookup's test cannot stand for the word's.
__global__ void readByteAndWord(const char* const* table, int* out) {
  const char* bytes = table[0];
  const int byte = bytes[8];
  *out += byte + *reinterpret_cast<const int*>(bytes);  // EXPECT kind=misaligned count=1
}

template <class T>
T* const* tableOf(T* first, T* second) {
  T* const pointers[] = {first, second};
  T** table = deviceZeros<T*>(2);
  check(cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice));
  return table;
}

int* ones(int count) {
  int* data = deviceZeros<int>(count);
  const int one = 1;
  for (int i = 0; i < count; ++i)
    check(cudaMemcpy(data + i, &one, sizeof one, cudaMemcpyHostToDevice));
  return data;
}

void expect(const int* place, int value) {
  if (readBack(place) != value) std::abort();
}

int main(int argc, char** argv) {
  const int bug = isFixed(argc, argv) ? 0 : 1;
  const int* whole = ones(kSide * kSide);
  const int* const* matrices = tableOf<const int>(whole, ones(kSide * kSide - bug));
  int* sums = deviceZeros<int>(kSide);
  sumColumns<<<2, kSide>>>(matrices, tableOf(deviceZeros<int>(kSide), sums), kSide, kSide);
  expect(sums + kSide - 2, kSide);
  expect(sums + kSide - 1, kSide - bug);

  int* out = deviceZeros<int>(1);
  sumUpwards<<<1, 1>>>(matrices, out, kSide, (kSide - 1) * kSide - bug, kSide);
  expect(out, kSide - bug);
  wrappedRows<<<1, 1>>>(matrices, deviceZeros<int>(1), kSide, bug != 0 ? 1U << 30 : kSide);

  gatherBetween<<<1, 1>>>(matrices, 2, kSide * kSide - 1 + bug, out);
  expect(out, 3 - bug);

  int* counter = deviceZeros<int>(1);
  secondStore<<<1, 1>>>(tableOf(counter, deviceZeros<int>(kSide)), kSide - 1 + bug);
  expect(counter, 1);

  // A pointer before its buffer is more than the quick lookup can place, and is no fault.
  int* row = deviceZeros<int>(kSide);
  reverseRow<<<2, kSide>>>(tableOf(row, deviceZeros<int>(kSide)), bug);
  expect(row + bug, kSide);
  int* total = deviceZeros<int>(1);
  readThrough<<<1, 1>>>(tableOf(whole - 1, whole), 1, total);
  readThrough<<<1, 1>>>(tableOf(whole + kSide * kSide, whole), -1, total);
  readThrough<<<1, 1>>>(tableOf(bug != 0 ? nullptr : whole, whole), 0, total);
  expect(total, 6 - bug);

  const auto* bytes = reinterpret_cast<const char*>(whole);
  const char* const* shifted = tableOf(bytes + 2 * bug, bytes);
  int* words = deviceZeros<int>(1);
  readWord<<<1, 1>>>(shifted, words);
  readByteAndWord<<<1, 1>>>(shifted, words);
  expect(words, bug != 0 ? 0 : 3);

  int* gone = ones(1);
  const int* const* stale = tableOf<const int>(gone, gone);
  if (bug != 0) check(cudaFree(gone));
  readFreed<<<1, 1>>>(stale, total);
  check(cudaDeviceSynchronize());
  return bug == 0 && failures != 0 ? 1 : 0;
}
