// Two files of a program built with -rdc: -DMAIN and -DOTHER. Each has its own `own` and `$str`.
#include <cstdio>

struct Shape {
  __device__ virtual int sides() const { return 0; }
};
__device__ int weigh(int index);
__device__ Shape* makeSquare(void* room);
__device__ int hook();

#ifdef MAIN
extern __constant__ int bias;
static __device__ __noinline__ int own(int value) { return value + 1; }

extern "C" __global__ void total(int* out, void* room, int index) {
  printf("main half\n");
  *out = own(bias) + weigh(index) + weigh(index + 1) + hook() + makeSquare(room)->sides();
}

int main() {
  int* out = nullptr;
  void* room = nullptr;
  cudaMalloc(&out, sizeof(int));
  cudaMalloc(&room, sizeof(Shape));
  total<<<1, 1>>>(out, room, 2);
  int sum = 0;
  cudaMemcpy(&sum, out, sizeof sum, cudaMemcpyDeviceToHost);
  printf("sum %d\n", sum);
}
#else
#include <new>

struct Square : Shape {
  __device__ int sides() const override { return 4; }
};

__constant__ int bias = 100;
__device__ int weights[3] = {1, 2, 3};
static __device__ __noinline__ int own(int value) { return value * 10; }
__device__ int weigh(int index) { return own(weights[index]); }
__device__ int hook() { return 7; }

__device__ Shape* makeSquare(void* room) {
  printf("other half\n");
  return new (room) Square;
}
#endif
