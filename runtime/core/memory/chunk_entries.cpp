#include "core/memory/chunk_entries.h"

#include <algorithm>

namespace cudamem::core {
namespace {

// A chunk with fewer is as quick to read afresh.
constexpr size_t kLeastEntries = 8;

bool isFiller(abi::Entry entry) { return (entry.flags() & abi::kFiller) != 0; }

abi::AddressRange rangeOf(uint64_t chunk) {
  return {chunk << abi::kChunkShift, (chunk + 1) << abi::kChunkShift};
}

void splice(std::vector<abi::Entry>& entries, uint64_t chunk, abi::AddressRange changed,
            std::span<const abi::Entry> fresh) {
  if (!fresh.empty()) {
    changed = {std::min(changed.begin, fresh.front().base),
               std::max(changed.end, fresh.back().end())};
  }
  const auto first = std::ranges::partition_point(
      entries, [&](abi::Entry entry) { return entry.end() <= changed.begin; });
  auto next = entries.erase(first, std::find_if(first, entries.end(), [&](abi::Entry entry) {
                              return entry.base >= changed.end;
                            }));
  for (const abi::Entry entry : fresh) {
    if (comesNear(entry, rangeOf(chunk))) next = entries.insert(next, entry) + 1;
  }
}

}  // namespace

void ChunkEntries::get(uint64_t chunk, const AllocationMap::View& view,
                       std::vector<abi::Entry>& entries) {
  if (const auto known = known_.find(chunk); known != known_.end()) {
    entries = known->second;
    return;
  }
  entries.clear();
  map_.flatten(rangeOf(chunk), view, entries);
  if (entries.size() >= kLeastEntries && std::ranges::none_of(entries, isFiller))
    known_.emplace(chunk, entries);
}

void ChunkEntries::refresh(abi::AddressRange range, const AllocationMap::View& view) {
  const abi::AddressRange chunks = chunksNear(range);
  if (chunks.end - chunks.begin > 2) {
    std::erase_if(known_, [&](const auto& known) {
      return known.first >= chunks.begin && known.first < chunks.end;
    });
    return;
  }
  for (uint64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
    const auto known = known_.find(chunk);
    if (known == known_.end()) continue;
    fresh_.clear();
    map_.flattenWithin(range, view, fresh_);
    splice(known->second, chunk, range, fresh_);
    if (known->second.size() < kLeastEntries || std::ranges::any_of(fresh_, isFiller))
      known_.erase(known);
  }
}

}  // namespace cudamem::core
