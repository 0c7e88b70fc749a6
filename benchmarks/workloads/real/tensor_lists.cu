// An optimiser over a model of many small tensors: short kernels that take their buffers from
// arrays of pointers, one tensor to a row of blocks.
#include "workload.h"

constexpr int kTensors = 192, kUpdates = 100;
constexpr int kThreads = 256, kBlocksPerTensor = 4;
constexpr float kRate = 1.0f / 1024, kDecay = 0.5f;

struct Lists {
  float* const* weights;
  float* const* gradients;
  float* const* momenta;
  const int* sizes;
};

__global__ void differentiate(Lists lists) {
  const float* weight = lists.weights[blockIdx.y];
  float* gradient = lists.gradients[blockIdx.y];
  const int size = lists.sizes[blockIdx.y];
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x)
    gradient[i] = weight[i] - 1.0f;
}

__global__ void measure(Lists lists, float* norms) {
  const int tensor = blockIdx.x;
  float sum = 0.0f;
  for (int i = threadIdx.x; i < lists.sizes[tensor]; i += blockDim.x)
    sum += lists.gradients[tensor][i] * lists.gradients[tensor][i];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, offset);
  if (threadIdx.x % 32 == 0) norms[tensor * (kThreads / 32) + threadIdx.x / 32] = sum;
}

// The compiler must load the pointers again after each store.
__global__ void update(Lists lists) {
  const int tensor = blockIdx.y;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < lists.sizes[tensor];
       i += gridDim.x * blockDim.x) {
    lists.momenta[tensor][i] = kDecay * lists.momenta[tensor][i] + lists.gradients[tensor][i];
    lists.weights[tensor][i] -= kRate * lists.momenta[tensor][i];
  }
}

struct Tensors {
  std::vector<DeviceBuffer<float>> buffers;
  DeviceBuffer<float*> list;

  explicit Tensors(const std::vector<int>& sizes) : list(allocate(sizes)) {}

  std::vector<float*> allocate(const std::vector<int>& sizes) {
    std::vector<float*> pointers;
    pointers.reserve(sizes.size());
    for (const int size : sizes)
      pointers.push_back(buffers.emplace_back(std::vector<float>(size)).get());
    return pointers;
  }
};

static double run(int reps) {
  Rng rng(111);
  std::vector<int> sizes(kTensors);
  for (int& size : sizes) size = 64 + rng.below(4000);
  const Tensors weights(sizes), gradients(sizes), momenta(sizes);
  const DeviceBuffer<int> d_sizes(sizes);
  const DeviceBuffer<float> norms(kTensors * kThreads / 32);
  const Lists lists{weights.list.get(), gradients.list.get(), momenta.list.get(), d_sizes.get()};

  const dim3 grid(kBlocksPerTensor, kTensors);
  auto step = [&] {
    for (int i = 0; i < kUpdates; ++i) {
      differentiate<<<grid, kThreads>>>(lists);
      measure<<<kTensors, kThreads>>>(lists, norms.get());
      update<<<grid, kThreads>>>(lists);
    }
  };
  run_once(step);

  double weight = 0, gradient = 0, momentum = 0;
  for (int i = 0; i < kUpdates; ++i) {
    gradient = weight - 1;
    momentum = kDecay * momentum + gradient;
    weight -= kRate * momentum;
  }
  const std::vector<float> parts = norms.download();
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    for (const float got : weights.buffers[tensor].download())
      expect_near("weights", tensor, got, weight, 1e-4);
    double norm = 0;
    for (int warp = 0; warp < kThreads / 32; ++warp) norm += parts[tensor * (kThreads / 32) + warp];
    expect_near("norms", tensor, norm, sizes[tensor] * gradient * gradient, 1e-4);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("tensor_lists", run, argc, argv); }
