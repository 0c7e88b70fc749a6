// Knows which blocks of a cluster have exited. Only for code that is compiled for sm_90 or later.
//
// Each thread has a place in a table that all launches share, and stamps it as it exits. A stamp
// names its launch and block, so one that another overwrites can only hide an exit. The thread also
// stamps a place that it shares with the threads of its number in the cluster's other blocks.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "device/hardware.h"

namespace cudamem::device {

#define CUDAMEM_REGISTER(name)                    \
  [] {                                            \
    uint32_t value = 0;                           \
    asm("mov.u32 %0, %%" name ";" : "=r"(value)); \
    return value;                                 \
  }()

inline uint32_t ownRank() { return CUDAMEM_REGISTER("cluster_ctarank"); }
inline uint32_t blocksInCluster() { return CUDAMEM_REGISTER("cluster_nctarank"); }

inline uint64_t clusterNumber() {
  const uint64_t row =
      uint64_t{CUDAMEM_REGISTER("clusterid.z")} * CUDAMEM_REGISTER("nclusterid.y") +
      CUDAMEM_REGISTER("clusterid.y");
  return row * CUDAMEM_REGISTER("nclusterid.x") + CUDAMEM_REGISTER("clusterid.x");
}

#undef CUDAMEM_REGISTER

// The block whose shared memory this is. The thread's own, for any other memory.
inline uint32_t rankAt(uint64_t address) {
  uint32_t isInCluster = 0;
  uint32_t rank = 0;
  asm("{ .reg .pred p; isspacep.shared::cluster p, %1; selp.u32 %0, 1, 0, p; }"
      : "=r"(isInCluster)
      : "l"(address));
  if (isInCluster == 0) return ownRank();
  asm volatile("getctarank.u64 %0, %1;" : "=r"(rank) : "l"(address));
  return rank;
}

// Stands for whichever block of the cluster was first.
inline uint32_t anyRank() { return blocksInCluster(); }

struct ExitSign {
  uint64_t place;  // Zero if there is nothing to watch.
  uint64_t stamp;
};

// The stamps of one block of the running thread's cluster.
class ExitStamps {
 public:
  ExitStamps(const abi::State* state, abi::LaunchTag tag, uint32_t rank)
      : block_(clusterNumber() * (anyRank() + 1) + rank),
        stamp_(uint64_t{abi::launchOf(tag)} << 32 | block_),
        table_(state == nullptr || abi::launchOf(tag) == 0 || block_ >> 32 != 0 ||
                       rank > anyRank() || blocksInCluster() == 1
                   ? 0
                   : state->blockExits) {}

  void set(bool hasExited) const {
    if (table_ != 0) writeThrough(placeOf(threadNumber()), hasExited ? stamp_ : 0);
  }

  [[nodiscard]] ExitSign sign() const {
    if (table_ == 0) return {0, ~uint64_t{0}};
    return {table_ + indexOf(threadNumber()) * sizeof stamp_, stamp_};
  }

  [[nodiscard]] bool hasAll() const {
#pragma unroll 1
    for (uint32_t thread = 0; thread < threadsInBlock(); ++thread) {
      if (table_ == 0 || readFresh(placeOf(thread)) != stamp_) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] uint64_t indexOf(uint32_t thread) const {
    return (block_ * threadsInBlock() + thread) % abi::kBlockExitCount;
  }
  [[nodiscard]] uint64_t& placeOf(uint32_t thread) const {
    return (&global<uint64_t>(table_))[indexOf(thread)];
  }

  uint64_t block_;
  uint64_t stamp_;
  uint64_t table_;
};

}  // namespace cudamem::device
