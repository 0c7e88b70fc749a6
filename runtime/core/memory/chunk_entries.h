// Keeps each chunk's entries from one update of a table to the next, so that a change to one block
// does not take a walk through all of its neighbours in the map.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/memory/allocation_map.h"

namespace cudamem::core {

// Guarded as the map is.
class ChunkEntries {
 public:
  explicit ChunkEntries(const AllocationMap& map) : map_(map) {}

  // Replaces `entries` by what the map's `flatten` gives for the chunk.
  void get(uint64_t chunk, const AllocationMap::View& view, std::vector<abi::Entry>& entries);
  // For each range that has changed, before the next `get`.
  void refresh(abi::AddressRange range, const AllocationMap::View& view);
  void clear() { known_.clear(); }

 private:
  const AllocationMap& map_;
  // None has a filler, since where that is cut off depends on the window.
  std::unordered_map<uint64_t, std::vector<abi::Entry>> known_;
  std::vector<abi::Entry> fresh_;
};

}  // namespace cudamem::core
