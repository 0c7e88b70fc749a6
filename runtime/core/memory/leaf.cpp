#include "core/memory/leaf.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "device/table_lookup.h"
#include "support/align.h"

namespace cudamem::core {
namespace {

// Granules of 4 KiB tell apart any blocks that have gaps. Finer ones cost at most this much.
constexpr uint64_t kFreeGranules = 512;
constexpr uint64_t kGranulesPerEntry = 8;

bool isBlock(abi::Entry entry) {
  return device::isLive(entry) && (entry.flags() & abi::kFiller) == 0;
}

bool isInline(abi::Entry entry) { return (entry.flags() & abi::kSlowFlags) == 0; }

void addFlag(abi::Entry& entry, uint16_t flag) { entry = entry.with(flag); }

void addFormer(abi::AddressRange range, uint64_t lastLaunch, LeafContents& contents) {
  const auto first = std::ranges::partition_point(
      contents.entries, [&](abi::Entry entry) { return entry.end() < range.begin; });
  abi::Entry former = abi::makeEntry(range.begin, range.end - range.begin, abi::kBesideFormer);
  const auto isNear = [&](abi::Entry entry) { return entry.base <= range.end; };
  for (auto it = first; it != contents.entries.end() && isNear(*it); ++it) {
    // A block that has come back, as large or larger, serves the earlier kernels too.
    if (isBlock(*it) && it->base <= range.begin && range.end <= it->end()) return;
    if (it->base == range.begin && it->end() == range.end) {
      addFlag(former, it->flags() & (abi::kShadowed | abi::kHasLayout));
    }
  }
  contents.formers.push_back({former, lastLaunch});
  const auto from = std::ranges::partition_point(contents.entries, [&](abi::Entry entry) {
    return entry.end() + abi::kNearBytes < range.begin;
  });
  for (auto it = from; it != contents.entries.end() && isNear(*it); ++it) {
    addFlag(*it, abi::kBesideFormer);
  }
}

// A full quarantine has hundreds of small blocks in a chunk. Which one is meant, the host can tell.
void mergeFreedNeighbours(std::vector<abi::Entry>& entries) {
  constexpr uint16_t kHeld = abi::kFreed | abi::kHasGap;
  constexpr uint64_t kAlignment = 512;  // Of every allocation, so that none lies between the two.
  size_t kept = 0;
  for (const abi::Entry entry : entries) {
    abi::Entry* last = kept != 0 ? &entries[kept - 1] : nullptr;
    if (last != nullptr && (last->flags() & ~abi::kBesideFormer) == kHeld &&
        (entry.flags() & ~abi::kBesideFormer) == kHeld &&
        entry.base <= alignUp(last->end() + abi::kGapBytes, kAlignment)) {
      *last = abi::makeEntry(last->base, entry.end() - last->base, kHeld);
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

void markSeams(std::span<abi::Entry> entries) {
  for (size_t i = 1; i < entries.size(); ++i) {
    abi::Entry& below = entries[i - 1];
    abi::Entry& above = entries[i];
    if (!isBlock(below) || !isBlock(above) || above.base - below.end() > abi::kNearBytes) continue;
    addFlag(below, abi::kSeam);
    addFlag(above, abi::kSeam);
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

void completeLeaf(const AllocationMap& map, const FormerBlocks& formers, uint64_t chunk,
                  LeafContents& contents) {
  const uint64_t begin = chunk << abi::kChunkShift;
  const uint64_t end = begin + abi::kChunkBytes;
  contents.formers.clear();
  contents.layouts.clear();
  map.appendLayouts({begin, end}, contents.layouts);
  formers.forEachIn({begin - std::min(begin, abi::kNearBytes + 1), end + abi::kNearBytes},
                    [&](abi::AddressRange range, uint64_t lastLaunch) {
                      addFormer(range, lastLaunch, contents);
                    });
  mergeFreedNeighbours(contents.entries);
  markSeams(contents.entries);
}

unsigned appendLeaf(uint64_t chunk, const LeafContents& contents, std::vector<std::byte>& bytes) {
  const std::span entries(contents.entries);
  const std::span formers(contents.formers);
  const std::span layouts(contents.layouts);
  const unsigned shift = chooseShift(chunk, entries);
  const uint64_t granules = abi::kChunkBytes >> shift;
  const uint64_t entriesOffset =
      sizeof(abi::LeafHeader) + alignUp(granules * sizeof(uint16_t), sizeof(abi::Entry));
  const size_t start = bytes.size();
  bytes.resize(start + alignUp(entriesOffset + entries.size_bytes() + formers.size_bytes() +
                                   layouts.size_bytes(),
                               abi::kLeafAlignment));
  std::byte* leaf = bytes.data() + start;

  const abi::LeafHeader header{.chunk = chunk,
                               .count = static_cast<uint32_t>(entries.size()),
                               .entriesOffsetBytes = static_cast<uint32_t>(entriesOffset),
                               .formerCount = static_cast<uint32_t>(formers.size()),
                               .layoutCount = static_cast<uint32_t>(layouts.size())};
  std::memcpy(leaf, &header, sizeof header);
  std::byte* next = leaf + entriesOffset;
  for (const auto part : {std::as_bytes(entries), std::as_bytes(formers), std::as_bytes(layouts)})
    next = std::ranges::copy(part, next).out;

  // An entry that the index cannot reach is left to the slow lookup. So is a leaf without entries,
  // whose index leads to its first former block.
  const uint64_t firstUnit = entriesOffset / sizeof(abi::Entry);
  const uint64_t last = std::min<uint64_t>(std::max<size_t>(entries.size(), 1) - 1,
                                           std::numeric_limits<uint16_t>::max() - firstUnit);
  auto* const index = reinterpret_cast<uint16_t*>(leaf + sizeof header);
  const uint64_t begin = chunk << abi::kChunkShift;
  uint64_t granule = 0;
  for (uint64_t number = 0; number < last; ++number) {
    if (!isInline(entries[number]) || entries[number].end() <= begin) continue;
    const uint64_t end = std::min(((entries[number].end() - 1 - begin) >> shift) + 1, granules);
    std::fill(index + granule, index + end, static_cast<uint16_t>(firstUnit + number));
    granule = end;
  }
  std::fill(index + granule, index + granules, static_cast<uint16_t>(firstUnit + last));
  return shift;
}

}  // namespace cudamem::core
