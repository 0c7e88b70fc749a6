// Decides how large a gap a new allocation can have.
#pragma once

#include <atomic>
#include <cstdint>

#include "abi/table.h"
#include "core/memory/block.h"

namespace cudamem::core {

// The driver packs small blocks, and gives large ones pages of their own.
bool hasOwnPages(uint64_t sizeBytes, MemoryKind kind);
// What an allocation takes of the device's memory.
uint64_t footprintBytes(uint64_t sizeBytes, MemoryKind kind);
// A gap of at least so many bytes, which reaches to where the next allocation may begin.
uint64_t gapBehind(uint64_t sizeBytes, uint64_t leastBytes = abi::kGapBytes);

// For one context. Thread-safe.
class GapBudget {
 public:
  // So many live blocks that are smaller than a gap get a whole one. The rest get a short one.
  static constexpr uint64_t kSmallBlocks = 4096;
  static constexpr uint64_t kShortGapBytes = 512;

  explicit GapBudget(uint64_t deviceBytes);

  // Zero if there is no room for one.
  [[nodiscard]] uint64_t gapFor(uint64_t sizeBytes, MemoryKind kind) const;
  void charge(const Block& block);
  void refund(const Block& block);

 private:
  const uint64_t limitBytes_;
  std::atomic<uint64_t> costBytes_ = 0;
  std::atomic<uint64_t> smallBlocks_ = 0;
};

}  // namespace cudamem::core
