// Uses what nvcc supplies and clang lacks, and checks the values.
#include <omp.h>

#if !__CUDACC__ || __CUDACC_VER_MAJOR__ != 13
#error "the version macros are missing"
#endif

struct Shape {
  __device__ virtual int corners() const = 0;
};

struct Triangle : Shape {
  __device__ int corners() const override { return 3; }
};

struct Data {
  float4 quad[2];
  double real[2];
  short2 pair[2];
  short small[2];
  char byte[2];
  int corners;
  unsigned long count;
};

struct Handle {
  const char* pointer;
  __device__ operator const char*() const { return pointer; }
};

__global__ void copyWithHints(Data* data) {
  __stcs(data->quad, __ldca(data->quad + 1));
  __stcg(data->real, __ldlu(data->real + 1));
  __stwb(data->pair, __ldca(data->pair + 1));
  __stcs(data->small, __ldlu(data->small + 1));
  __stcg(data->byte, __ldca(data->byte + 1) + 1);
  for (int i = 0; i < 3; ++i) __stwt(&data->count, __ldcg(&data->count) + __ldcs(&data->count));
  data->count += __ldcv(&data->count);
  data->byte[0] = __ldcs(Handle{data->byte}) + 1;
  data->byte[0] = __ldcs(data->byte) - 1;
  const Shape* shape = new Triangle;
  data->corners = isnan(nan("")) ? shape->corners() : 0;
}

int main() {
  Data data{{{}, {1, 2, 3, 4}}, {0, 5}, {{}, {6, -7}}, {0, -8}, {0, 9}, 0, 1};
  Data* onDevice = nullptr;
  cudaMalloc(&onDevice, sizeof data);
  cudaMemcpy(onDevice, &data, sizeof data, cudaMemcpyHostToDevice);
  copyWithHints<<<1, 1>>>(onDevice);
  cudaMemcpy(&data, onDevice, sizeof data, cudaMemcpyDeviceToHost);
  const bool deviceIsRight = data.quad[0].w == 4 && data.real[0] == 5 && data.pair[0].y == -7 &&
                             data.small[0] == -8 && data.small[1] == -8 && data.byte[0] == 10 &&
                             data.byte[1] == 9 && data.corners == 3 && data.count == 16;
  const bool hostIsRight = min(-1, 2U) == 2U && max(1.5F, 1.0) == 1.5 && min(NAN, 1.0F) == 1 &&
                           llmax(-1, 1) == 1 && isfinite(1.0F) && clock() >= 0;
  return deviceIsRight && hostIsRight ? 0 : 1;
}
