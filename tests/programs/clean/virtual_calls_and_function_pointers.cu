// Calls virtual methods of device-heap objects and functions from a __device__ table, all taking
// pointers; nothing is wrong.
// FLAG-ONLY: calls through pointers are lifted only if they are virtual
#include <new>
#include <vector>

#include "program.h"

struct Reader {
  __device__ virtual ~Reader() {}
  __device__ virtual int read(const int* values, int i) const { return values[i]; }
};
struct Scaled : Reader {
  int factor;
  __device__ explicit Scaled(int f) : factor(f) {}
  __device__ int read(const int* values, int i) const override { return factor * values[i]; }
};
struct Mirrored : Reader {
  const int* end;
  __device__ explicit Mirrored(const int* e) : end(e) {}
  __device__ int read(const int*, int i) const override { return end[-1 - i]; }
};

__device__ void increment(int* p) { *p += 1; }
__device__ void negate(int* p) { *p = -*p; }
__device__ void (*operations[2])(int*) = {increment, negate};

__global__ void create(Reader** readers, const int* values, int n) {
  readers[0] = new Scaled(3);
  readers[1] = new Mirrored(values + n);
}
__global__ void destroy(Reader** readers) { delete readers[threadIdx.x]; }

__global__ void apply(Reader* const* readers, const int* values, int* out) {
  int i = threadIdx.x, v = readers[i % 2]->read(values, i);
  operations[i / 2 % 2](&v);
  out[i] = v;
  operations[i / 4 % 2](out + i);
}

int main() {
  const int n = 128;
  std::vector<int> h(n);
  for (int i = 0; i < n; ++i) h[i] = i;
  int *values = nullptr, *out = nullptr;
  Reader** readers = nullptr;
  check(cudaMalloc(&values, n * sizeof(int)));
  check(cudaMalloc(&out, n * sizeof(int)));
  check(cudaMalloc(&readers, 2 * sizeof(Reader*)));
  check(cudaMemcpy(values, h.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  create<<<1, 1>>>(readers, values, n);
  apply<<<1, n>>>(readers, values, out);
  destroy<<<1, 2>>>(readers);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(h.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) {
    const int v = i % 2 ? n - 1 - i : 3 * i, want = i / 2 % 2 ? -v : v + 1;
    failures += h[i] != (i / 4 % 2 ? -want : want + 1);
  }
  check(cudaFree(values));
  check(cudaFree(out));
  check(cudaFree(readers));
  return failures ? 1 : 0;
}
