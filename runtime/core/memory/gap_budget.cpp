#include "core/memory/gap_budget.h"

#include <algorithm>

#include "support/align.h"

namespace cudamem::core {
namespace {

constexpr uint64_t kPackingBytes = 512;
// All gaps together may cost this fraction of the device's memory.
constexpr uint64_t kBudgetDivisor = 64;

uint64_t costOf(uint64_t sizeBytes, uint64_t gapBytes, MemoryKind kind) {
  return footprintBytes(sizeBytes + gapBytes, kind) - footprintBytes(sizeBytes, kind);
}

// A shadow is not counted.
uint64_t costOf(const Block& block) {
  return costOf(block.sizeBytes, std::min(block.extraBytes, abi::kGapBytes), block.kind);
}

bool isSmall(uint64_t sizeBytes) { return sizeBytes < abi::kGapBytes; }

}  // namespace

bool hasOwnPages(uint64_t sizeBytes, MemoryKind kind) {
  return sizeBytes > kMiB && !isPooled(kind);
}

uint64_t footprintBytes(uint64_t sizeBytes, MemoryKind kind) {
  return alignUp(sizeBytes, hasOwnPages(sizeBytes, kind) ? 2 * kMiB : kPackingBytes);
}

uint64_t gapBehind(uint64_t sizeBytes, uint64_t leastBytes) {
  return alignUp(sizeBytes + leastBytes, kPackingBytes) - sizeBytes;
}

GapBudget::GapBudget(uint64_t deviceBytes) : limitBytes_(deviceBytes / kBudgetDivisor) {}

uint64_t GapBudget::gapFor(uint64_t sizeBytes, MemoryKind kind) const {
  const bool isShort = isSmall(sizeBytes) && smallBlocks_ >= kSmallBlocks;
  const uint64_t gapBytes = gapBehind(sizeBytes, isShort ? kShortGapBytes : abi::kGapBytes);
  return costBytes_ + costOf(sizeBytes, gapBytes, kind) <= limitBytes_ ? gapBytes : 0;
}

void GapBudget::charge(const Block& block) {
  costBytes_ += costOf(block);
  if (block.hasGap && isSmall(block.sizeBytes)) ++smallBlocks_;
}

void GapBudget::refund(const Block& block) {
  costBytes_ -= costOf(block);
  if (block.hasGap && isSmall(block.sizeBytes)) --smallBlocks_;
}

}  // namespace cudamem::core
