#include "core/leaf.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/align.h"
#include "device/table_lookup.h"

namespace cudamem::core {
namespace {

// Granules of 4 KiB tell apart any blocks that have gaps. Finer ones cost at most this much.
constexpr uint64_t kFreeGranules = 512;
constexpr uint64_t kGranulesPerEntry = 8;

bool isBlock(abi::Entry entry) {
  return device::isLive(entry) && (entry.flags() & abi::kFiller) == 0;
}

bool isInline(abi::Entry entry) { return (entry.flags() & abi::kSlowFlags) == 0; }

void addGhosts(const RangeSet& ghosts, abi::AddressRange window, std::vector<abi::Entry>& entries) {
  RangeSet unions;
  ghosts.forEachIn(window, [&](abi::AddressRange ghost) { unions.add(ghost); });
  if (unions.empty()) return;

  const auto overlapsUnion = [&](abi::Entry entry) {
    bool overlaps = false;
    unions.forEachIn({entry.base, entry.end()}, [&](abi::AddressRange) { overlaps = true; });
    return overlaps;
  };
  for (const abi::Entry entry : entries) {
    if (isBlock(entry) && overlapsUnion(entry)) unions.add({entry.base, entry.end()});
  }

  // The shadow must still be kept up in a block that its ghost adds nothing to.
  std::vector<abi::Entry> result;
  const auto flagsOf = [&](abi::AddressRange range) -> uint8_t {
    const auto same = std::ranges::lower_bound(entries, range.begin, {}, &abi::Entry::base);
    const bool isSame = same != entries.end() && same->base == range.begin &&
                        same->end() == range.end && (same->flags() & abi::kFiller) == 0;
    return isSame ? same->flags() & ~abi::kFreed : 0;
  };
  unions.forEach([&](abi::AddressRange range) {
    result.push_back(abi::makeEntry(range.begin, range.end - range.begin, flagsOf(range)));
  });
  for (const abi::Entry entry : entries) {
    uint64_t cursor = entry.base;
    unions.forEachIn({entry.base, entry.end()}, [&](abi::AddressRange range) {
      const uint8_t flags = entry.flags() & ~abi::kHasGap;
      if (cursor < range.begin)
        result.push_back(abi::makeEntry(cursor, range.begin - cursor, flags));
      cursor = range.end;
    });
    if (cursor < entry.end()) {
      result.push_back(abi::makeEntry(cursor, entry.end() - cursor, entry.flags()));
    }
  }
  std::ranges::sort(result, {}, &abi::Entry::base);
  entries = std::move(result);
}

void markSeams(std::span<abi::Entry> entries) {
  for (size_t i = 1; i < entries.size(); ++i) {
    abi::Entry& below = entries[i - 1];
    abi::Entry& above = entries[i];
    if (!isBlock(below) || !isBlock(above) || above.base - below.end() > abi::kNearBytes) continue;
    below = abi::makeEntry(below.base, below.size(), below.flags() | abi::kSeam);
    above = abi::makeEntry(above.base, above.size(), above.flags() | abi::kSeam);
  }
}

// The coarsest granules of which none holds two entries that the inline lookup could use.
unsigned chooseShift(uint64_t chunk, std::span<const abi::Entry> entries) {
  const uint64_t granules = std::max(kFreeGranules, kGranulesPerEntry * entries.size());
  const auto granuleBits = static_cast<unsigned>(std::bit_width(granules)) - 1;
  const unsigned finest = abi::kChunkShift - std::min(granuleBits, abi::kChunkShift - 4);
  unsigned shift = abi::kChunkShift;
  uint64_t lastByte = 0;
  for (const abi::Entry entry : entries) {
    if (!isInline(entry)) continue;
    if (lastByte != 0 && entry.base >> abi::kChunkShift == chunk) {
      shift = std::min(shift, static_cast<unsigned>(std::bit_width(lastByte ^ entry.base)) - 1);
    }
    lastByte = entry.end() - 1;
  }
  return std::max(shift, finest);
}

}  // namespace

void collectEntries(const AllocationMap& map, const RangeSet& ghosts, uint64_t chunk,
                    std::vector<abi::Entry>& entries) {
  const uint64_t begin = chunk << abi::kChunkShift;
  const uint64_t end = begin + abi::kChunkBytes;
  entries.clear();
  map.flatten({begin, end}, AllocationMap::View::Table, entries);
  if (!ghosts.empty()) {
    addGhosts(ghosts, {begin - std::min(begin, abi::kNearBytes + 1), end + abi::kNearBytes},
              entries);
  }
  markSeams(entries);
}

unsigned appendLeaf(uint64_t chunk, std::span<const abi::Entry> entries,
                    std::vector<std::byte>& bytes) {
  const unsigned shift = chooseShift(chunk, entries);
  const uint64_t granules = abi::kChunkBytes >> shift;
  const uint64_t entriesOffset =
      sizeof(abi::LeafHeader) + alignUp(granules * sizeof(uint16_t), sizeof(abi::Entry));
  const size_t start = bytes.size();
  bytes.resize(start + alignUp(entriesOffset + entries.size_bytes(), abi::kLeafAlignment));
  std::byte* leaf = bytes.data() + start;

  const abi::LeafHeader header{.chunk = chunk,
                               .count = static_cast<uint32_t>(entries.size()),
                               .entriesOffsetBytes = static_cast<uint32_t>(entriesOffset)};
  std::memcpy(leaf, &header, sizeof header);
  std::memcpy(leaf + entriesOffset, entries.data(), entries.size_bytes());

  // An entry that the index cannot reach is left to the slow lookup.
  const uint64_t firstUnit = entriesOffset / sizeof(abi::Entry);
  const uint64_t last =
      std::min<uint64_t>(entries.size() - 1, std::numeric_limits<uint16_t>::max() - firstUnit);
  uint64_t index = 0;
  for (uint64_t granule = 0; granule < granules; ++granule) {
    const uint64_t begin = (chunk << abi::kChunkShift) + (granule << shift);
    while (index < last && (entries[index].end() <= begin || !isInline(entries[index]))) ++index;
    const auto units = static_cast<uint16_t>(firstUnit + index);
    std::memcpy(leaf + sizeof header + granule * sizeof units, &units, sizeof units);
  }
  return shift;
}

}  // namespace cudamem::core
