// Memory that was given up while kernels were in flight: see abi::FormerBlock.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "abi/records.h"
#include "support/function_ref.h"

namespace cudamem::core {

// Not thread-safe. Ranges that overlap become one, which lasts as long as the newest of them.
class FormerBlocks {
 public:
  // `lastLaunch` never falls. Returns the range of the block that it has become a part of.
  abi::AddressRange add(abi::AddressRange range, uint64_t lastLaunch);
  // Drops those that no launch from `oldestLaunch` on sees, and tells `dropped` of each.
  void expire(uint64_t oldestLaunch, FunctionRef<void(abi::AddressRange)> dropped);

  [[nodiscard]] bool empty() const { return blocks_.empty(); }
  // The lowest and the highest `lastLaunch`. There must be a block.
  [[nodiscard]] uint64_t earliest() const { return byLaunch_.begin()->first; }
  [[nodiscard]] uint64_t latest() const { return byLaunch_.rbegin()->first; }

  // Visits each that overlaps the window, in order.
  void forEachIn(abi::AddressRange window,
                 FunctionRef<void(abi::AddressRange, uint64_t lastLaunch)> visit) const;

 private:
  struct Former {
    uint64_t end;
    uint64_t lastLaunch;
  };
  using Blocks = std::map<uint64_t, Former>;  // By where they begin.

  [[nodiscard]] Blocks::const_iterator firstEndingAfter(uint64_t address) const;

  Blocks blocks_;
  std::set<std::pair<uint64_t, uint64_t>> byLaunch_;  // Each one's last launch and beginning.
};

}  // namespace cudamem::core
