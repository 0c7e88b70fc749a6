// Tells whether the map has changed around addresses whose bounds someone keeps.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>

#include "abi/records.h"

namespace cudamem::core {

// Guarded as the map is.
class WatchedAddresses {
 public:
  // Each `add` needs a `remove`. Adding counts as a change.
  void add(uint64_t address);
  void remove(uint64_t address);
  void touch(abi::AddressRange range);

  // Rises with each change that bears on any of them. May be read without the guard.
  [[nodiscard]] uint64_t generation() const { return generation_.load(std::memory_order_acquire); }
  [[nodiscard]] bool hasChangedSince(uint64_t address, uint64_t generation) const {
    return entries_.at(address).changedAt > generation;
  }

 private:
  struct Entry {
    uint64_t watchers = 0;
    uint64_t changedAt = 0;
  };

  std::map<uint64_t, Entry> entries_;
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace cudamem::core
