// Notices what closed kernels write beside their buffers.
//
// In the launch's stream, the bytes are given a pattern or copied to the host before the kernel,
// and copied after it. The host compares them once the stream has got there.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/findings/findings.h"
#include "core/memory/address_space.h"
#include "core/memory/guarded_ranges.h"

namespace cudamem::core {

// For one context. Thread-safe.
class Guards {
 public:
  // A guard takes several times as long as a small launch. A launch of a new kind always gets one.
  // Of its repeats, so many do at once, and then one in each interval.
  static constexpr int kBurst = 64;
  static constexpr std::chrono::milliseconds kInterval{4};

  struct Parts {
    const Options& options;
    AddressSpace& memory;
    StreamOrder& order;
    Findings& findings;
  };
  // One launch's.
  struct Guard {
    struct Watch : GuardedRange {
      size_t slot = 0;
    };

    Launch launch;
    std::vector<Watch> watches;
    Tick since = 0;
    uint64_t generation = 0;  // Of the map.
    EventHandle done = nullptr;
  };

  Guards(const Parts& parts, Device& device) : parts_(parts), device_(device) {}

  // Whether this launch is to get a guard.
  bool admits(const Launch& launch);
  // Around the launch, whether or not CUDA accepts it.
  Guard begin(const Launch& launch, std::span<const uint64_t> pointers);
  void end(Guard guard);

  // Reports on the launches that have finished. Never waits for the device.
  void poll();

 private:
  struct Slot {
    std::array<std::byte, GuardedRange::kMostBytes> before;
    std::array<std::byte, GuardedRange::kMostBytes> after;
  };

  bool hasRoom(const Launch& launch);
  void judge(const Guard& guard);

  const Parts parts_;
  Device& device_;
  std::atomic<bool> hasPending_ = false;

  std::mutex mutex_;
  std::optional<std::span<Slot>> slots_;  // Mapped. Empty if there was no memory.
  std::vector<size_t> freeSlots_;
  std::deque<Guard> pending_;
  std::unordered_set<uint64_t> kinds_;  // Hashes of a kernel, a place and a shape.
  std::chrono::steady_clock::time_point paidUntil_;
};

}  // namespace cudamem::core
