// Tests numbers for being palindromes using a local array of eight digits, but one number has nine.
#include <vector>

#include "program.h"

__global__ void is_palindrome(const unsigned* numbers, unsigned base, int* out) {
  unsigned digits[8];
  int count = 0;
  for (unsigned v = numbers[threadIdx.x]; v != 0; v /= base)
    digits[count++] = v % base;  // EXPECT kind=out-of-bounds access=write space=local block=0,0,0 thread=21,0,0
  int same = 1;
  for (int k = 0; k < count / 2; ++k) same &= digits[k] == digits[count - 1 - k];  // MAY-REPORT
  out[threadIdx.x] = same;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 32;
  std::vector<unsigned> h(n, 12345678u);
  h[21] = fixed ? 12344321u : 123454321u;
  unsigned* numbers = nullptr;
  int* out = nullptr;
  check(cudaMalloc(&numbers, n * sizeof(unsigned)));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMemcpy(numbers, h.data(), n * sizeof(unsigned), cudaMemcpyHostToDevice));
  is_palindrome<<<1, n>>>(numbers, 10, out);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> got(n);
  check(cudaMemcpy(got.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) failures += got[i] != (i == 21);
  check(cudaFree(numbers));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
