// Decides which of a block's threads runs next. It only keeps the books: BlockRunner switches.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cpu/machine/kernel_code.h"
#include "cpu/machine/warp_operation.h"

namespace cudamem::cpu {

// Threads are numbered along x, then y, then z. The one that next() returned runs until it is named
// in one of the calls that end its turn. As on a GPU, a thread that has exited is not waited for.
class BlockScheduler {
 public:
  static constexpr uint32_t kNobody = ~uint32_t{0};
  static constexpr uint32_t kBarriers = 16;

  struct Arrival {
    uint32_t barrier;
    uint32_t threads;  // How many the barrier waits for; zero for all.
    bool vote = false;
    bool waits = true;
  };

  void reset(uint32_t threads);
  // kNobody if all threads have exited, or if those left wait for each other.
  uint32_t next();
  // After next() gave kNobody: a thread that waits in vain, preferably in a warp operation.
  [[nodiscard]] std::optional<uint32_t> stuckThread() const;
  [[nodiscard]] bool hasOneThreadLeft() const { return liveThreads_ == 1; }

  // These end a turn.
  void exit(uint32_t thread);
  // Lets every other thread go first. Lanes that yield at each step thus move in lockstep.
  void yield(uint32_t thread);
  // The result is the number of true votes, with kPredicateBit if none was false.
  void arrive(uint32_t thread, const Arrival& arrival);
  void join(uint32_t thread, const WarpRequest& request);
  // Waits until no other lane can go on. The result is the lanes that stand at the same `order`.
  void converge(uint32_t thread, uint32_t order);

  [[nodiscard]] uint64_t result(uint32_t thread) const {
    return warps_[thread / kWarpLanes].results[thread % kWarpLanes];
  }

 private:
  static constexpr uint32_t kMaxWarps = kMaxBlockThreads / kWarpLanes;

  struct Warp {
    uint32_t live;
    uint32_t ready;
    uint32_t yielded;
    uint32_t joined;
    uint32_t converging;
    std::array<WarpRequest, kWarpLanes> requests;
    std::array<uint64_t, kWarpLanes> results;
  };

  struct Barrier {
    uint32_t expected;
    uint32_t arrivals;
    uint32_t ayes;
    std::array<uint32_t, kMaxWarps> arrived;
    std::array<uint32_t, kMaxWarps> waiting;
  };

  void releaseIfComplete(uint32_t barrierIndex);
  static void completeIfJoined(Warp& warp, uint32_t lane);
  static void releaseEarliest(Warp& warp);

  std::array<Warp, kMaxWarps> warps_{};
  std::array<Barrier, kBarriers> barriers_{};
  uint32_t barriersInUse_ = 0;
  uint32_t warpCount_ = 0;
  uint32_t currentWarp_ = 0;
  uint32_t liveThreads_ = 0;
};

}  // namespace cudamem::cpu
