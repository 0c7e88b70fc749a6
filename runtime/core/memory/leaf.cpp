#include "core/memory/leaf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "support/align.h"

namespace cudamem::core {
namespace {

// Granules of 4 KiB tell apart any blocks that have gaps. Finer ones cost at most this much.
constexpr uint64_t kFreeGranules = 512;
constexpr uint64_t kGranulesPerEntry = 8;
constexpr uint64_t kMostGranules = abi::kChunkBytes / 16;
// In a smaller leaf, merging takes longer than uploading what it saves.
constexpr size_t kLeastEntriesToMerge = 256;

using IndexRun = std::array<uint16_t, 32>;

bool isBlock(abi::Entry entry) { return (entry.flags() & (abi::kFreed | abi::kFiller)) == 0; }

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

// Live and freed entries alternate at random, so this has no branch.
void findLiveEntries(LeafContents& contents) {
  contents.quick.resize(contents.entries.size());
  uint32_t* next = contents.quick.data();
  for (uint32_t number = 0; const abi::Entry entry : contents.entries) {
    *next = number++;
    next += static_cast<int>(isBlock(entry));
  }
  contents.quick.resize(next - contents.quick.data());
}

// Marks the seams too.
void findQuickEntries(abi::AddressRange chunk, LeafContents& contents) {
  std::vector<abi::Entry>& entries = contents.entries;
  findLiveEntries(contents);
  abi::Entry* below = nullptr;
  for (const uint32_t number : contents.quick) {
    abi::Entry& above = entries[number];
    if (below != nullptr && above.base - below->end() <= abi::kNearBytes && below + 1 == &above) {
      addFlag(*below, abi::kSeam);
      addFlag(above, abi::kSeam);
    }
    below = &above;
  }
  std::erase_if(contents.quick, [&](uint32_t number) {
    const abi::Entry entry = entries[number];
    return (entry.flags() & abi::kSlowFlags) != 0 || entry.end() <= chunk.begin ||
           entry.base >= chunk.end;
  });
}

// For the coarsest granules of which none holds two quick entries.
unsigned chooseShift(const LeafContents& contents) {
  uint64_t closest = abi::kChunkBytes;
  uint64_t lastByte = 0;
  for (const uint32_t number : contents.quick) {
    const abi::Entry entry = contents.entries[number];
    closest = std::min(closest, lastByte ^ entry.base);
    lastByte = entry.end() - 1;
  }
  const uint64_t mostGranules =
      std::clamp(kGranulesPerEntry * contents.entries.size(), kFreeGranules, kMostGranules);
  return std::countr_zero(
      std::max(std::bit_floor(closest), abi::kChunkBytes / std::bit_floor(mostGranules)));
}

// Fills whole runs, and so may write up to one beyond the index. What that leaves in the granules
// between entries is harmless, since a lookup tests the entry.
void writeIndex(uint64_t chunk, const LeafContents& contents, uint64_t firstUnit,
                std::byte* index) {
  const uint64_t begin = chunk << abi::kChunkShift;
  const unsigned shift = contents.shift;
  for (const uint32_t number : contents.quick) {
    // One that the index cannot reach is left to the slow lookup.
    if (firstUnit + number > std::numeric_limits<uint16_t>::max()) return;
    const abi::Entry entry = contents.entries[number];
    const uint64_t last = std::min(entry.end() - 1 - begin, abi::kChunkBytes - 1) >> shift;
    IndexRun run;
    run.fill(static_cast<uint16_t>(firstUnit + number));
    uint64_t granule = (std::max(entry.base, begin) - begin) >> shift;
    do {
      std::memcpy(index + granule * sizeof(uint16_t), run.data(), sizeof run);
      granule += run.size();
    } while (granule <= last);
  }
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
  if (contents.entries.size() >= kLeastEntriesToMerge) mergeFreedNeighbours(contents.entries);
  findQuickEntries({begin, end}, contents);
  contents.shift = chooseShift(contents);
}

void appendLeaf(uint64_t chunk, const LeafContents& contents, std::vector<std::byte>& bytes) {
  const std::span entries(contents.entries);
  const std::span formers(contents.formers);
  const std::span layouts(contents.layouts);
  const uint64_t entriesOffset =
      sizeof(abi::LeafHeader) +
      alignUp(sizeof(uint16_t) * (abi::kChunkBytes >> contents.shift), sizeof(abi::Entry));
  const size_t start = bytes.size();
  bytes.resize(start + entriesOffset + sizeof(IndexRun));

  const abi::LeafHeader header{.chunk = chunk,
                               .count = static_cast<uint32_t>(entries.size()),
                               .entriesOffsetBytes = static_cast<uint32_t>(entriesOffset),
                               .formerCount = static_cast<uint32_t>(formers.size()),
                               .layoutCount = static_cast<uint32_t>(layouts.size())};
  std::memcpy(&bytes[start], &header, sizeof header);
  writeIndex(chunk, contents, entriesOffset / sizeof(abi::Entry), &bytes[start + sizeof header]);
  bytes.resize(start + entriesOffset);
  for (const auto part : {std::as_bytes(entries), std::as_bytes(formers), std::as_bytes(layouts)})
    bytes.insert(bytes.end(), part.begin(), part.end());
  bytes.resize(alignUp(bytes.size(), abi::kLeafAlignment));
}

}  // namespace cudamem::core
