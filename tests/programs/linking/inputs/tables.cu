// Tables in a file without kernels. Built twice, with a different NAME.
__device__ int sum(const int* values, int count);

static __constant__ const int kWeights[4] = {1, 2, 3, 4};
static __device__ int counts[4] = {10, 20, 30, 40};

__device__ int NAME(int count, int* volatile* slot) {
  *slot = counts;
  return sum(kWeights, count) + (*slot)[count - 1];
}
