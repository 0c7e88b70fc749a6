#include "core/memory/allocation_map.h"

#include <algorithm>

namespace cudamem::core {
namespace {

uint64_t saturatingMinus(uint64_t value, uint64_t amount) {
  return value - std::min(value, amount);
}

abi::Entry entryOf(const Block& block, bool isForeign = false) {
  const unsigned flags =
      (block.hasGap ? abi::kHasGap : 0) | (block.isFreed ? abi::kFreed : 0) |
      (block.isShadowed ? abi::kShadowed : 0) | (block.isReadOnly ? abi::kReadOnly : 0) |
      (block.hasOpenEnd ? abi::kOpenEnd : 0) | (isForeign ? abi::kForeign : 0) |
      (block.kind == MemoryKind::Mapping ? abi::kMapping : 0) |
      (block.isSparse() ? abi::kSparse : 0) | (block.hasLayout() ? abi::kHasLayout : 0);
  return abi::makeEntry(block.base, block.sizeBytes, flags);
}

}  // namespace

abi::AddressRange chunksNear(abi::AddressRange range) {
  return {saturatingMinus(range.begin, abi::kNearBytes + 1) >> abi::kChunkShift,
          ((range.end + abi::kGapBytes + abi::kNearBytes) >> abi::kChunkShift) + 1};
}

bool comesNear(abi::Entry entry, abi::AddressRange window) {
  const uint64_t gapBytes = (entry.flags() & abi::kHasGap) != 0 ? abi::kGapBytes : 0;
  return entry.end() + gapBytes + abi::kNearBytes >= window.begin &&
         entry.base < window.end + abi::kNearBytes;
}

void TableChanges::touch(abi::AddressRange range) {
  if (dirtyRanges.size() < kMostRanges) {
    dirtyRanges.push_back(range);
  } else {
    otherDirtyChunks.add(chunksNear(range));
  }
  isPending.store(true, std::memory_order_release);
}

void AllocationMap::subscribe(TableChanges& changes) {
  tables_.push_back(&changes);
  for (const auto& [base, block] : blocks_) changes.touch(block.range());
}

void AllocationMap::unsubscribe(TableChanges& changes) { std::erase(tables_, &changes); }

void AllocationMap::touch(abi::AddressRange range) {
  generation_.store(generation_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  for (TableChanges* table : tables_) table->touch(range);
  watched_.touch(range);
}

void AllocationMap::giveUp(abi::AddressRange range) {
  for (TableChanges* table : tables_) {
    if (table->hasReaders.load()) table->givenUp.add(range);
  }
  touch(range);
}

uint64_t AllocationMap::insert(Block block) {
  auto next = blocks_.firstEndingAfter(block.base);
  while (next != blocks_.end() && next->first < block.extent().end) next = erase(next);
  block.serial = ++serials_;
  if (block.kind == MemoryKind::Mapping) hasMappings_ = true;
  hasLayouts_ |= block.isShadowed || block.pitchBytes != 0;
  touch(block.range());
  blocks_.insert(next, std::move(block));
  return serials_;
}

abi::AddressRange AllocationMap::betweenVariables(abi::AddressRange range, uint64_t address) const {
  for (auto next = blocks_.firstEndingAfter(range.begin);
       next != blocks_.end() && next->first < range.end; ++next) {
    const Block& block = next->second;
    if (block.kind != MemoryKind::Variable) continue;
    if (block.end() <= address) range.begin = block.end();
    if (block.base > address) range.end = block.base;
  }
  return range;
}

void AllocationMap::join(Block block, Join which) {
  const uint64_t reach = which == Join::Touching ? 1 : 0;
  abi::AddressRange run = block.range();
  auto next = blocks_.firstEndingAfter(saturatingMinus(run.begin, reach));
  while (next != blocks_.end() && next->first < block.end() + reach) {
    const Block& other = next->second;
    if (other.kind != block.kind || other.isFreed) {
      ++next;
      continue;
    }
    run = {std::min(run.begin, other.base), std::max(run.end, other.end())};
    block.reservation = {std::min(block.reservation.begin, other.reservation.begin),
                         std::max(block.reservation.end, other.reservation.end)};
    block.hasMarks |= other.hasMarks;
    block.hasNestedMarks |= other.hasNestedMarks;
    block.isCaptured |= other.isCaptured;
    block.servesGraphs |= other.servesGraphs;
    next = blocks_.erase(next);  // Its marks stay.
  }
  block.base = run.begin;
  block.sizeBytes = run.end - run.begin;
  insert(std::move(block));
}

void AllocationMap::carve(abi::AddressRange range) {
  auto next = blocks_.firstEndingAfter(range.begin);
  while (next != blocks_.end() && next->first < range.end) {
    const Block whole = std::move(next->second);
    next = blocks_.erase(next);
    touch(whole.range());
    for (const abi::AddressRange side :
         {abi::AddressRange{whole.base, std::min(range.begin, whole.end())},
          abi::AddressRange{range.end, whole.end()}}) {
      if (side.begin >= side.end) continue;
      Block piece = whole;
      piece.base = side.begin;
      piece.sizeBytes = side.end - side.begin;
      piece.extraBytes = 0;
      piece.hasGap = piece.isShadowed = false;
      blocks_.insert(next, std::move(piece));
    }
  }
  eraseMarks(range);
}

void AllocationMap::markFreed(uint64_t base, StackId stack) {
  Block* block = edit(base);
  if (block == nullptr) return;
  if (block->hasMarks) eraseMarks(block->range());
  block->hasMarks = block->hasNestedMarks = block->isCaptured = block->servesGraphs = false;
  block->freed = stack;
  block->isFreed = true;
  giveUp(block->range());
}

void AllocationMap::markReleased(uint64_t base) {
  Block& block = *edit(base);
  block.release();
  block.serial = ++serials_;
}

void AllocationMap::setWhollyWritten(uint64_t base, bool isWhollyWritten) {
  Block* block = edit(base);
  if (block == nullptr || block->isWhollyWritten == isWhollyWritten) return;
  block->isWhollyWritten = isWhollyWritten;
  touch(block->range());
}

void AllocationMap::erase(abi::AddressRange range) {
  auto next = blocks_.firstEndingAfter(range.begin);
  while (next != blocks_.end() && next->first < range.end) next = erase(next);
}

std::optional<Block> AllocationMap::erase(uint64_t base) {
  const auto found = blocks_.firstEndingAfter(base);
  if (found == blocks_.end() || found->first != base) return std::nullopt;
  Block block = found->second;
  erase(found);
  return block;
}

BlockMap::Iterator AllocationMap::erase(BlockMap::Iterator position) {
  const Block& block = position->second;
  if (block.hasMarks) eraseMarks(block.range());
  if (block.isFreed) {
    touch(block.range());
  } else {
    giveUp(block.range());
  }
  return blocks_.erase(position);
}

bool AllocationMap::insertMark(Block mark) {
  Block* pool = blocks_.holding(mark.base);
  if (pool == nullptr || pool->isFreed || mark.base >= pool->end() || mark.sizeBytes == 0 ||
      mark.sizeBytes > pool->end() - mark.base) {
    return false;
  }
  if (!pool->hasMarks) giveUp(pool->range());
  pool->hasMarks = true;
  mark.serial = ++serials_;
  touch(mark.range());
  if (pool->isCaptured) keep(mark.range());

  auto next = marks_.firstEndingAfter(mark.base);
  while (next != marks_.end() && next->first < mark.end()) {
    if (next->second.isFreed) {
      touch(next->second.range());
    } else {
      pool->hasNestedMarks = true;
      giveUp(next->second.range());
    }
    next = marks_.erase(next);
  }
  marks_.insert(next, std::move(mark));
  return true;
}

void AllocationMap::releaseMark(uint64_t base, StackId stack) {
  Block* mark = editMark(base);
  if (mark == nullptr) return;
  mark->freed = stack;
  mark->isFreed = true;
  giveUp(mark->range());
}

void AllocationMap::eraseMarks(abi::AddressRange range) {
  for (BlockMap* marks : {&marks_, &keptMarks_}) {
    auto next = marks->firstEndingAfter(range.begin);
    while (next != marks->end() && next->first < range.end) {
      touch(next->second.range());
      next = marks->erase(next);
    }
  }
}

void AllocationMap::keepMarks(uint64_t address, Users users) {
  Block* pool = blocks_.holding(address);
  if (pool == nullptr || (users == Users::All ? pool->servesGraphs : pool->isCaptured)) return;
  pool->isCaptured = true;
  pool->servesGraphs = users == Users::All;
  for (auto it = marks_.firstEndingAfter(pool->base); it != marks_.end() && it->first < pool->end();
       ++it) {
    if (!it->second.isFreed) keep(it->second.range());
  }
  touch(pool->range());
}

void AllocationMap::keep(abi::AddressRange mark) {
  auto next = keptMarks_.firstEndingAfter(mark.begin);
  while (next != keptMarks_.end() && next->first < mark.end) {
    mark = {std::min(mark.begin, next->first), std::max(mark.end, next->second.end())};
    next = keptMarks_.erase(next);
  }
  keptMarks_.insert(next, {.base = mark.begin, .sizeBytes = mark.end - mark.begin});
  touch(mark);
}

const Block* AllocationMap::find(uint64_t address) const { return blocks_.holding(address); }
const Block* AllocationMap::findMark(uint64_t address) const { return marks_.holding(address); }
Block* AllocationMap::edit(uint64_t base) { return blocks_.startingAt(base); }
Block* AllocationMap::editMark(uint64_t base) { return marks_.startingAt(base); }

uint64_t AllocationMap::firstLiveMarkIn(abi::AddressRange range) const {
  for (auto next = marks_.firstEndingAfter(range.begin);
       next != marks_.end() && next->first < range.end; ++next) {
    if (next->first >= range.begin && !next->second.isFreed) return next->first;
  }
  return range.end;
}

const Block* AllocationMap::nearestLive(uint64_t address) const {
  const auto isLive = [](const auto& entry) { return !entry.second.isFreed; };
  auto split = blocks_.firstEndingAfter(address);
  if (split != blocks_.end() && split->first <= address) ++split;
  const auto beforeFirst = std::make_reverse_iterator(blocks_.begin());
  const auto above = std::find_if(split, blocks_.end(), isLive);
  const auto below = std::find_if(std::make_reverse_iterator(split), beforeFirst, isLive);
  if (below == beforeFirst) return above != blocks_.end() ? &above->second : nullptr;
  const bool isAboveNearer = above != blocks_.end() &&
                             above->first - address < saturatingMinus(address, below->second.end());
  return isAboveNearer ? &above->second : &below->second;
}

void AllocationMap::flatten(abi::AddressRange window, const View& view,
                            std::vector<abi::Entry>& entries) const {
  // The window often begins at a base, which is the quickest to find.
  auto it = blocks_.firstEndingAfter(window.begin);
  window = {saturatingMinus(window.begin, abi::kNearBytes + 1), window.end + abi::kNearBytes};
  while (it != blocks_.begin() && std::prev(it)->second.extent().end > window.begin) --it;
  flattenFrom(it, window, view, entries);
}

void AllocationMap::flattenWithin(abi::AddressRange window, const View& view,
                                  std::vector<abi::Entry>& entries) const {
  flattenFrom(blocks_.firstEndingAfter(window.begin), window, view, entries);
}

void AllocationMap::flattenFrom(BlockMap::ConstIterator it, abi::AddressRange window,
                                const View& view, std::vector<abi::Entry>& entries) const {
  for (; it != blocks_.end() && it->first < window.end; ++it) {
    const Block& block = it->second;
    if (block.end() + (block.hasGap ? abi::kGapBytes : 0) <= window.begin) continue;
    if (block.hasMarks) {
      const bool showsKept = view.isForTable ? block.isCaptured : block.servesGraphs;
      flattenPool(block, showsKept ? keptMarks_ : marks_, window, entries);
    } else {
      const bool isForeign =
          std::ranges::find(view.unreachable, block.privateTo()) != view.unreachable.end();
      entries.push_back(entryOf(block, isForeign));
    }
    if (block.extent().end >= window.end) return;  // Even a step to the next is a cache miss.
  }
}

void AllocationMap::appendLayouts(abi::AddressRange window,
                                  std::vector<abi::Layout>& layouts) const {
  if (!hasLayouts_) return;
  for (auto it = blocks_.firstEndingAfter(window.begin);
       it != blocks_.end() && it->first < window.end; ++it) {
    const Block& block = it->second;
    if (!block.hasLayout()) continue;
    layouts.push_back({block.base, block.sizeBytes,
                       block.hasMarks ? abi::shadowOffset(block.sizeBytes) : 0,
                       block.hasMarks ? 0 : block.pitchBytes, block.widthBytes});
  }
}

void AllocationMap::flattenPool(const Block& pool, const BlockMap& marks, abi::AddressRange window,
                                std::vector<abi::Entry>& entries) {
  // Cutting fillers off keeps a new mark from changing the leaves of distant chunks.
  uint64_t cursor = std::max(pool.base, saturatingMinus(window.begin, abi::kGapBytes + 1));
  const uint64_t end = std::min(pool.end(), window.end + abi::kGapBytes);
  const size_t first = entries.size();
  const auto fillUpTo = [&](uint64_t address) {
    if (cursor < address) entries.push_back(abi::makeEntry(cursor, address - cursor, abi::kFiller));
  };
  for (auto it = marks.firstEndingAfter(cursor); it != marks.end() && it->first < end; ++it) {
    fillUpTo(it->first);
    entries.push_back(entryOf(it->second).with(pool.hasLayout() ? abi::kHasLayout : 0));
    cursor = it->second.end();
  }
  fillUpTo(end);
  if (pool.hasGap && entries.size() > first && entries.back().end() == pool.end()) {
    entries.back() = entries.back().with(abi::kHasGap);
  }
  // Marks outside the window dirty no chunk of it, so they must not show in its leaf.
  const auto isOutside = [&](abi::Entry entry) {
    const uint64_t gap = (entry.flags() & abi::kHasGap) != 0 ? abi::kGapBytes : 0;
    return entry.end() + gap <= window.begin || entry.base >= window.end;
  };
  entries.erase(
      std::remove_if(entries.begin() + static_cast<ptrdiff_t>(first), entries.end(), isOutside),
      entries.end());
}

}  // namespace cudamem::core
