// A hash join on an open-addressing table that fits the L2 cache: insert with compare-and-swap,
// probe, and append the matches with one atomic for each warp.
#include "workload.h"

#ifdef SMALL
constexpr uint32_t kCapacity = 4099, kKeys = 2500, kProbes = 8192;
#else
constexpr uint32_t kCapacity = 2'000'003, kKeys = 1'200'000, kProbes = 8 << 20;
#endif
constexpr int kRounds = 4;
constexpr unsigned long long kEmpty = ~0ull;

struct Table {
  unsigned long long* slots;
  uint32_t capacity;

  __device__ uint32_t home(uint32_t key) const {
    key = (key ^ key >> 16) * 0x7feb352du;
    key = (key ^ key >> 15) * 0x846ca68bu;
    return __umulhi(key ^ key >> 16, capacity);
  }
  __device__ void insert(uint32_t key, uint32_t value) const {
    const unsigned long long pair = static_cast<unsigned long long>(key) << 32 | value;
    for (uint32_t at = home(key); atomicCAS(&slots[at], kEmpty, pair) != kEmpty;) {
      if (++at == capacity) at = 0;
    }
  }
  __device__ int find(uint32_t key) const {
    for (uint32_t at = home(key);;) {
      const unsigned long long pair = __ldg(&slots[at]);
      if (pair == kEmpty) return -1;
      if (pair >> 32 == key) return static_cast<int>(pair);
      if (++at == capacity) at = 0;
    }
  }
};

__global__ void insert(Table table, const uint32_t* __restrict__ keys, uint32_t n) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) table.insert(keys[i], i);
}

__global__ void probe(Table table, const uint32_t* __restrict__ keys, uint32_t n,
                      const float* __restrict__ payload, uint32_t* count,
                      uint2* __restrict__ matches) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  const int row = i < n ? table.find(keys[i]) : -1;
  const bool keep = row >= 0 && payload[row] > 1.45f;
  const uint32_t kept = __ballot_sync(0xffffffffu, keep);
  uint32_t first = 0;
  if (lane == 0 && kept) first = atomicAdd(count, __popc(kept));
  first = __shfl_sync(0xffffffffu, first, 0);
  if (keep) matches[first + __popc(kept & ((1u << lane) - 1))] = make_uint2(i, row);
}

static double run(int reps) {
  Rng rng(107);
  auto key_of = [](uint32_t row) { return row * 2654435761u + 1; };
  std::vector<uint32_t> keys(kKeys), probes(kProbes);
  const auto payload = random_positive(rng, kKeys);
  for (uint32_t i = 0; i < kKeys; ++i) keys[i] = key_of(i);
  uint32_t expected = 0;
  for (uint32_t& key : probes) {
    const uint32_t row = rng.below(2 * kKeys);
    key = key_of(row);
    expected += row < kKeys && payload[row] > 1.45f;
  }
  DeviceBuffer<uint32_t> d_keys(keys), d_probes(probes), count(1);
  DeviceBuffer<float> d_payload(payload);
  DeviceBuffer<unsigned long long> slots(kCapacity);
  DeviceBuffer<uint2> matches(expected);
  const Table table{slots.get(), kCapacity};
  auto step = [&] {
    for (int i = 0; i < kRounds; ++i) {
      CHECK(cudaMemsetAsync(slots.get(), 0xff, slots.bytes()));
      CHECK(cudaMemsetAsync(count.get(), 0, count.bytes()));
      insert<<<ceil_div(kKeys, 256), 256>>>(table, d_keys.get(), kKeys);
      probe<<<ceil_div(kProbes, 256), 256>>>(table, d_probes.get(), kProbes, d_payload.get(),
                                             count.get(), matches.get());
    }
  };
  run_once(step);

  expect_equal("count", 0, count.download()[0], expected);
  for (uint2 m : matches.download()) expect_equal("key", m.x, probes.at(m.x), keys.at(m.y));
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("hash_table", run, argc, argv); }
