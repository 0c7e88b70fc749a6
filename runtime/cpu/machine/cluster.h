// What the blocks of one cluster share while they run, each on a worker of its own.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace cudamem::cpu {

// Thread-safe.
class Cluster {
 public:
  // `windows` is the first of the blocks' shared windows, which follow each other by rank.
  Cluster(uint64_t windows, uint32_t threads) : windows_(windows), liveThreads_(threads) {}

  [[nodiscard]] uint64_t windows() const { return windows_; }

  // The barrier counts phases from one. Returns the phase that the thread has arrived in.
  uint64_t arrive();
  [[nodiscard]] bool isOver(uint64_t phase) const { return phase < phase_; }
  // A thread that has exited counts as arrived. `phase` is that of its last arrival, or zero.
  void exit(uint64_t phase);

 private:
  void endPhaseIfComplete();

  const uint64_t windows_;
  std::atomic<uint64_t> phase_ = 1;
  std::mutex mutex_;
  uint32_t liveThreads_;
  uint32_t arrivals_ = 0;
};

}  // namespace cudamem::cpu
