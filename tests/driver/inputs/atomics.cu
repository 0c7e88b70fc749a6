// Uses each of nvcc's atomic builtins and a scoped maximum, and checks the values. With an
// argument, one overflows.
#include <cstdio>

struct Data {
  int count;
  unsigned bits;
  long long lowest;
  unsigned long long highest;
  float real;
  unsigned peak;
  short small;
  int wrong;
};

__global__ void update(Data* data) {
  const int lane = threadIdx.x;
  __nv_atomic_fetch_add(&data->count, 3, __NV_ATOMIC_RELAXED);
  __nv_atomic_sub(&data->count, 1, __NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_BLOCK);
  __nv_atomic_or(&data->bits, 1U << lane, __NV_ATOMIC_RELEASE);
  __nv_atomic_min(&data->lowest, -1LL - lane, __NV_ATOMIC_SEQ_CST);
  __nv_atomic_max(&data->highest, ~0ULL - lane, __NV_ATOMIC_RELAXED);
  __nv_atomic_add(&data->real, 1.5F, __NV_ATOMIC_RELAXED);
  __nv_atomic_sub(&data->real, 1.0F, __NV_ATOMIC_RELAXED);
  atomicMax_block(&data->peak, unsigned(lane) << 27);
}

__global__ void verify(Data* data, int index) {
  const auto expect = [data](bool holds) { data->wrong += !holds; };
  expect(__nv_atomic_load_n(&data[index].count, __NV_ATOMIC_ACQUIRE) == 64);
  expect(__nv_atomic_fetch_and(&data->bits, 0xffU, __NV_ATOMIC_RELAXED) == ~0U);
  expect(__nv_atomic_fetch_xor(&data->bits, 0xfU, __NV_ATOMIC_RELAXED) == 0xff);
  expect(__nv_atomic_exchange_n(&data->bits, 7U, __NV_ATOMIC_ACQUIRE) == 0xf0);
  expect(data->lowest == -32 && data->highest == ~0ULL && data->peak == 31U << 27);

  float given = 2, found = 0;
  __nv_atomic_exchange(&data->real, &given, &found, __NV_ATOMIC_RELAXED);
  expect(found == 16);
  __nv_atomic_load(&data->real, &found, __NV_ATOMIC_RELAXED);
  expect(found == 2);
  __nv_atomic_store(&data->real, &given, __NV_ATOMIC_RELEASE);
  __nv_atomic_store_n(&data->small, short{-5}, __NV_ATOMIC_RELAXED);
  __nv_atomic_thread_fence(__NV_ATOMIC_SEQ_CST, __NV_THREAD_SCOPE_DEVICE);

  unsigned guess = 0, next = 9;
  expect(!__nv_atomic_compare_exchange_n(&data->bits, &guess, 8U, false, __NV_ATOMIC_ACQ_REL,
                                         __NV_ATOMIC_RELAXED));
  expect(guess == 7);
  expect(__nv_atomic_compare_exchange(&data->bits, &guess, &next, false, __NV_ATOMIC_RELAXED,
                                      __NV_ATOMIC_RELAXED));
  expect(data->bits == 9 && data->small == -5);
}

int main(int argc, char**) {
  Data* data = nullptr;
  cudaMalloc(&data, sizeof *data);
  cudaMemset(data, 0, sizeof *data);
  update<<<1, 32>>>(data);
  verify<<<1, 1>>>(data, argc - 1);
  Data result{};
  cudaMemcpy(&result, data, sizeof result, cudaMemcpyDeviceToHost);
  std::printf("%d wrong, bits %u\n", result.wrong, result.bits);
}
