// Patches of an adaptive mesh: 4,096 live blocks of 1 to 128 KiB. Each round replaces some, seven
// in eight of them with cudaMallocAsync and the rest with cudaMalloc, then sweeps all through a
// table of pointers. ONLY_ASYNC=1 leaves cudaMalloc out.
#include "workload.h"

#ifdef SMALL
constexpr int kPatches = 64, kRounds = 2;
#else
constexpr int kPatches = 4096, kRounds = 20;
#endif
constexpr int kReplaced = 32;

struct Patch {
  int* cells;
  int size;
};

__global__ void install(Patch* table, int slot, Patch patch, int value) {
  for (int i = threadIdx.x; i < patch.size; i += blockDim.x) patch.cells[i] = value;
  if (threadIdx.x == 0) table[slot] = patch;
}

__global__ void sweep(const Patch* __restrict__ table, int* __restrict__ sums) {
  const Patch patch = table[blockIdx.x];
  int sum = 0;
  for (int i = threadIdx.x; i < patch.size; i += blockDim.x) sum += patch.cells[i];
  for (int o = 16; o > 0; o /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, o);
  if (threadIdx.x % 32 == 0) atomicAdd(&sums[blockIdx.x], sum);
}

static double run(int reps) {
  Rng rng(109);
  cudaStream_t s;
  CHECK(cudaStreamCreate(&s));
  cudaMemPool_t pool;
  uint64_t keep = ~uint64_t{0};
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  DeviceBuffer<Patch> table(kPatches);
  DeviceBuffer<int> sums(kPatches);
  std::vector<Patch> patches(kPatches);
  std::vector<int> want(kPatches);
  const bool only_async = std::getenv("ONLY_ASYNC");
  auto ordered = [&](int slot) { return only_async || slot % 8 != 0; };
  auto create = [&](int slot) {
    Patch& p = patches[slot];
    const int scale = 256 << rng.below(7), value = 1 + rng.below(100);
    p.size = scale + rng.below(scale);
    if (ordered(slot))
      CHECK(cudaMallocAsync(&p.cells, p.size * sizeof(int), s));
    else
      CHECK(cudaMalloc(&p.cells, p.size * sizeof(int)));
    install<<<1, 256, 0, s>>>(table.get(), slot, p, value);
    want[slot] = p.size * value;
  };
  auto destroy = [&](int slot) {
    if (ordered(slot)) {
      CHECK(cudaFreeAsync(patches[slot].cells, s));
    } else {
      CHECK(cudaStreamSynchronize(s));
      CHECK(cudaFree(patches[slot].cells));
    }
  };
  for (int slot = 0; slot < kPatches; ++slot) create(slot);
  auto step = [&] {
    for (int round = 0; round < kRounds; ++round) {
      for (int i = 0; i < kReplaced; ++i) {
        const int slot = rng.below(kPatches);
        destroy(slot);
        create(slot);
      }
      CHECK(cudaMemsetAsync(sums.get(), 0, sums.bytes(), s));
      sweep<<<kPatches, 256, 0, s>>>(table.get(), sums.get());
    }
  };
  run_once(step);
  const double ms = median_ms(reps, step);

  const auto got = sums.download();
  for (int slot = 0; slot < kPatches; ++slot) expect_equal("sums", slot, got[slot], want[slot]);
  for (int slot = 0; slot < kPatches; ++slot) destroy(slot);
  CHECK(cudaStreamSynchronize(s));
  CHECK(cudaStreamDestroy(s));
  return ms;
}

int main(int argc, char** argv) { return workload_main("alloc_churn", run, argc, argv); }
