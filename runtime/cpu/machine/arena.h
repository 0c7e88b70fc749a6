// Ranges of addresses that memory is handed out from.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "support/align.h"

namespace cudamem::cpu {

template <class T = void>
T* pointerTo(uint64_t address) {
  return reinterpret_cast<T*>(address);
}
using core::addressOf;

// Best fit, with free neighbours merged. Keeps its books outside the range. Thread-safe.
class RangeAllocator {
 public:
  // Every address and size is a multiple of `granuleBytes`, as `begin` must be.
  RangeAllocator(uint64_t begin, uint64_t sizeBytes, uint64_t granuleBytes);

  // Zero if there is no room.
  uint64_t allocate(uint64_t sizeBytes);
  // Allocates just there. False unless all of that is free.
  bool take(uint64_t address, uint64_t sizeBytes);
  // Returns the size that it took, or zero if nothing was allocated there.
  uint64_t release(uint64_t address);

  [[nodiscard]] bool contains(uint64_t address, uint64_t sizeBytes = 1) const {
    return address - begin_ < sizeBytes_ && sizeBytes <= sizeBytes_ - (address - begin_);
  }
  [[nodiscard]] uint64_t begin() const { return begin_; }
  [[nodiscard]] uint64_t sizeBytes() const { return sizeBytes_; }

 private:
  void addHole(uint64_t address, uint64_t sizeBytes);
  uint64_t takeHole(std::map<uint64_t, uint64_t>::iterator hole);

  const uint64_t begin_;
  const uint64_t sizeBytes_;
  const uint64_t granuleBytes_;
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> holes_;
  std::set<std::pair<uint64_t, uint64_t>> holesBySize_;
  std::unordered_map<uint64_t, uint64_t> taken_;
};

inline constexpr uint64_t kPageBytes = 4096;

enum class Placement : uint8_t {
  Dense,   // Anywhere, on huge pages if the system has them.
  Sparse,  // Anywhere, and touched only here and there.
  Low,     // Sparse, and below 2 GiB.
};

// Maps zeroed memory that costs nothing until it is touched. Throws if there is no room.
uint64_t reserveAddresses(uint64_t sizeBytes, Placement placement);

// Gives the whole pages of a range back to the system.
void discardPages(uint64_t address, uint64_t sizeBytes);

}  // namespace cudamem::cpu
