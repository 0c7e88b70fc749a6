// Chooses the bytes that a closed kernel must not change, from the pointers that it is given.
//
//   ... gap ][ buffer ][ gap ...        [ tensor ][ no live tensor ...        [ freed buffer ]
//       ^^^^           ^^^^                       ^^^^                             ^^^^
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory/allocation_map.h"

namespace cudamem::core {

struct GuardedRange {
  static constexpr uint64_t kMostBytes = 1024;

  abi::AddressRange range;
  Block buffer;              // The one that a write here would have misused.
  uint64_t ownerSerial = 0;  // Of the block whose extent holds it.
  // The gap of memory whose free waits for the device. Only there may we write a pattern.
  bool isOurs = false;
  // A pool may give it to other work, which only its stream's order keeps from changing it.
  bool isShared = false;
};

// `pointers` may be anything that lies among the kernel's parameters: a stale one guards more than
// it needs to, and no more.
std::vector<GuardedRange> guardedRangesFor(const AllocationMap& map, ContextId context,
                                           std::span<const uint64_t> pointers);

// The freed allocation that a pointer is to, if it cannot be meant for a live one.
const Block* freedBufferAt(const AllocationMap& map, uint64_t pointer);

}  // namespace cudamem::core
