// Builds one chunk's leaf of the device table, as abi/table.h lays it out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "abi/table.h"
#include "core/allocation_map.h"
#include "core/range_set.h"

namespace cudamem::core {

// Replaces `entries` by those of the chunk. Each ghost is live there, and one entry with every live
// block that it overlaps.
void collectEntries(const AllocationMap& map, const RangeSet& ghosts, uint64_t chunk,
                    std::vector<abi::Entry>& entries);

// Appends a leaf whose `next` is zero, padded to kLeafAlignment. Returns its granule shift.
unsigned appendLeaf(uint64_t chunk, std::span<const abi::Entry> entries,
                    std::vector<std::byte>& bytes);

}  // namespace cudamem::core
