// Builds one chunk's leaf of the device table, as abi/table.h lays it out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "abi/table.h"
#include "core/memory/allocation_map.h"
#include "core/memory/former_blocks.h"

namespace cudamem::core {

// Kept from leaf to leaf, for its memory.
struct LeafContents {
  std::vector<abi::Entry> entries;
  std::vector<abi::FormerBlock> formers;
  std::vector<abi::Layout> layouts;
  std::vector<uint32_t> quick;  // The numbers of the entries that the index may lead to.
  unsigned shift = 0;

  [[nodiscard]] bool empty() const { return entries.empty() && formers.empty(); }
};

// For `contents` whose entries are the chunk's, as the map gives them. Replaces the rest.
void completeLeaf(const AllocationMap& map, const FormerBlocks& formers, uint64_t chunk,
                  LeafContents& contents);

// Appends a leaf whose `next` is zero, padded to kLeafAlignment.
void appendLeaf(uint64_t chunk, const LeafContents& contents, std::vector<std::byte>& bytes);

}  // namespace cudamem::core
