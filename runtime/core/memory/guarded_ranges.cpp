#include "core/memory/guarded_ranges.h"

#include <algorithm>

namespace cudamem::core {
namespace {

// Some kernels take hundreds of pointers.
constexpr size_t kMostBuffers = 16;

// Pinned and managed memory are the host's too, and exported memory another process's.
bool canBeGuarded(const Block* block, ContextId context) {
  return block != nullptr && block->context == context && !block->isReleased &&
         block->source == Source::Intercepted && !block->mustNotBeHeld &&
         (block->kind == MemoryKind::Device || block->kind == MemoryKind::StreamOrdered);
}

// Each of the two buffers beside a gap gets a half.
uint64_t guardedBytesOfGap(const Block& block) {
  return std::min(GuardedRange::kMostBytes, block.extraBytes / 2);
}

GuardedRange inGapOf(const Block& owner, uint64_t begin, const Block& buffer) {
  const bool isOurs = owner.kind == MemoryKind::Device;
  return {{begin, begin + guardedBytesOfGap(owner)}, buffer, owner.serial, isOurs, !isOurs};
}

// A framework marks every block that it hands out, so the rest of its pool is unused.
GuardedRange behindTensor(const AllocationMap& map, const Block& pool, const Block& tensor,
                          std::span<const uint64_t> pointers) {
  uint64_t end = map.firstLiveMarkIn(
      {tensor.end(), std::min(pool.end(), tensor.end() + GuardedRange::kMostBytes)});
  // The kernel may be meant to use a block that we take for freed.
  for (const uint64_t pointer : pointers) {
    if (pointer >= tensor.end()) end = std::min(end, pointer);
  }
  return {
      .range = {tensor.end(), end}, .buffer = tensor, .ownerSerial = pool.serial, .isShared = true};
}

}  // namespace

std::vector<GuardedRange> guardedRangesFor(const AllocationMap& map, ContextId context,
                                           std::span<const uint64_t> pointers) {
  std::vector<GuardedRange> ranges;
  std::vector<GuardedRange> before;
  for (const uint64_t pointer : pointers) {
    const Block* block = map.find(pointer);
    if (!canBeGuarded(block, context) || pointer >= block->end()) continue;
    const Block* mark = map.findMark(pointer);
    const bool isTensor = mark != nullptr && mark->isTensor;
    const uint64_t base = isTensor ? mark->base : block->base;
    if (std::ranges::any_of(ranges,
                            [&](const GuardedRange& each) { return each.buffer.base == base; }))
      continue;

    if (isTensor) {
      if (!mark->isFreed && !block->isCaptured && !block->hasNestedMarks)
        ranges.push_back(behindTensor(map, *block, *mark, pointers));
    } else if (block->isFreed) {
      // Another stream may not have come to a stream-ordered free yet.
      if (block->kind == MemoryKind::Device)
        ranges.push_back({{pointer, std::min(block->end(), pointer + GuardedRange::kMostBytes)},
                          *block,
                          block->serial});
    } else {
      ranges.push_back(inGapOf(*block, block->end(), *block));
      const Block* below = map.find(block->base - 1);
      // Another stream may free a pool's block, and the pool unmap it, before this one gets here.
      if (canBeGuarded(below, context) && !isPooled(below->kind) && !below->isShadowed &&
          !below->isFreed)
        before.push_back(inGapOf(*below, block->base - guardedBytesOfGap(*below), *block));
    }
    if (ranges.size() == kMostBuffers) break;
  }
  // Last, since an overflow that fills a whole gap is no underflow of the next buffer.
  ranges.insert(ranges.end(), before.begin(), before.end());
  std::erase_if(ranges,
                [](const GuardedRange& each) { return each.range.begin >= each.range.end; });
  return ranges;
}

const Block* freedBufferAt(const AllocationMap& map, uint64_t pointer) {
  const Block* block = map.find(pointer);
  if (block == nullptr || block->base != pointer || !block->isFreed || !isAllocation(block->kind))
    return nullptr;
  const Block* below = map.find(pointer - 1);
  return below != nullptr && !below->isFreed && below->end() == pointer ? nullptr : block;
}

}  // namespace cudamem::core
