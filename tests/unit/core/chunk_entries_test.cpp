#include "core/memory/chunk_entries.h"

#include <gtest/gtest.h>

#include <random>

namespace cudamem::core {
namespace {

std::vector<std::pair<uint64_t, uint64_t>> wordsOf(const std::vector<abi::Entry>& entries) {
  std::vector<std::pair<uint64_t, uint64_t>> words;
  words.reserve(entries.size());
  for (const abi::Entry entry : entries) words.emplace_back(entry.base, entry.sizeAndFlags);
  return words;
}

// The blocks crowd round the edge between two chunks.
TEST(ChunkEntries, AgreeWithTheMapAfterAnyChanges) {
  constexpr uint64_t kChunk = 1000;
  constexpr uint64_t kSpreadBytes = 1 << 17;
  const AllocationMap::View view{.isForTable = true};
  AllocationMap map;
  TableChanges changes;
  map.subscribe(changes);
  ChunkEntries known(map);
  std::mt19937_64 random(1);

  for (int step = 0; step < 10000; ++step) {
    const uint64_t address =
        (kChunk << abi::kChunkShift) - kSpreadBytes + random() % (2 * kSpreadBytes);
    const bool hasGap = random() % 2 == 0;
    const Block block{.base = address,
                      .sizeBytes = 1 + random() % (uint64_t{2} << random() % 13),
                      .extraBytes = hasGap ? abi::kGapBytes : 0,
                      .hasGap = hasGap};
    const Block* there = map.find(address);
    const uint64_t choice = random() % 200;
    if (there == nullptr || choice < 100) {
      map.insert(block);
    } else if (choice < 140) {
      map.markFreed(there->base, 0);
    } else if (choice < 180) {
      map.erase(there->base);
    } else if (choice < 198) {
      map.carve(block.range());
    } else {
      map.insertMark({.base = there->base, .sizeBytes = there->sizeBytes / (choice - 197)});
    }
    if (random() % 4 != 0) continue;

    for (const abi::AddressRange range : std::exchange(changes.dirtyRanges, {}))
      known.refresh(range, view);
    for (const uint64_t chunk : {kChunk - 1, kChunk}) {
      std::vector<abi::Entry> got;
      std::vector<abi::Entry> wanted;
      known.get(chunk, view, got);
      map.flatten({chunk << abi::kChunkShift, (chunk + 1) << abi::kChunkShift}, view, wanted);
      ASSERT_EQ(wordsOf(got), wordsOf(wanted)) << "step " << step;
    }
  }
}

}  // namespace
}  // namespace cudamem::core
