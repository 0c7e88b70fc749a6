// Reads the allocation table. Plain C++, so that the host's tests run the code that the device
// does.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "abi/table.h"

namespace cudamem::device {

template <class T>
inline T* at(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Goes past the multiprocessor's cache, to see what the host wrote after the kernel began.
template <class T>
inline T loadFresh(uint64_t address) {
  return *at<const volatile T>(address);
}

inline uint64_t directorySlot(uint64_t directory, uint64_t address) {
  const auto slot = static_cast<uint32_t>(address >> abi::kChunkShift) % abi::kDirectorySlots;
  return directory + uint64_t{slot} * sizeof(uint64_t);
}

inline uint64_t indexSlot(uint64_t link, uint64_t address) {
  const uint32_t granule =
      (static_cast<uint32_t>(address) % abi::kChunkBytes) >> (link & abi::kLinkShiftMask);
  return (link & ~abi::kLinkShiftMask) + sizeof(abi::LeafHeader) + granule * sizeof(uint16_t);
}

struct QuickFind {
  abi::Bounds bounds;  // Meaningless unless found.
  bool isFound;
};

// The common case in three cached loads: a root strictly inside an ordinary live allocation. For
// any other, the slow lookup must decide. `load(address, T{})` reads the table.
template <class Load>
inline QuickFind findQuickly(uint64_t directory, uint64_t root, Load load) {
  const uint64_t slot = load(directorySlot(directory, root), uint64_t{});
  // Without a branch, several lookups overlap. The directory is large enough to be read as a leaf.
  const uint64_t link = slot != 0 ? slot : directory | abi::kChunkShift;
  const uint64_t units = load(indexSlot(link, root), uint16_t{});
  const abi::Entry entry =
      load((link & ~abi::kLinkShiftMask) + units * sizeof(abi::Entry), abi::Entry{});
  const bool hit =
      slot != 0 && root - entry.base < entry.size() && (entry.flags() & abi::kSlowFlags) == 0;
  return {{entry.base, entry.size()}, hit};
}

// The entries on both sides of an address. One that is not there has a size and a base of zero.
struct Neighbours {
  uint64_t first = 0;  // The address of the leaf's first entry,
  uint32_t count = 0;
  uint32_t above = 0;  // and the index of the first whose base is above the address.

  // entry(-1) is the last that starts at or below the address, entry(0) the one after it.
  [[nodiscard]] abi::Entry entry(int offset) const {
    const uint32_t index = above + offset;
    if (index >= count) return {0, 0};
    const uint64_t address = first + uint64_t{index} * sizeof(abi::Entry);
    return {loadFresh<uint64_t>(address), loadFresh<uint64_t>(address + sizeof(uint64_t))};
  }
};

inline Neighbours findNeighbours(uint64_t directory, uint64_t address) {
  auto link = loadFresh<uint64_t>(directorySlot(directory, address));
  while (link != 0) {
    const uint64_t leaf = link & ~abi::kLinkShiftMask;
    if (loadFresh<uint64_t>(leaf + offsetof(abi::LeafHeader, chunk)) !=
        address >> abi::kChunkShift) {
      link = loadFresh<uint64_t>(leaf + offsetof(abi::LeafHeader, next));
      continue;
    }
    Neighbours found;
    found.first = leaf + loadFresh<uint32_t>(leaf + offsetof(abi::LeafHeader, entriesOffsetBytes));
    found.count = loadFresh<uint32_t>(leaf + offsetof(abi::LeafHeader, count));
    for (uint32_t end = found.count; found.above < end;) {
      const uint32_t middle = (found.above + end) / 2;
      if (loadFresh<uint64_t>(found.first + uint64_t{middle} * sizeof(abi::Entry)) <= address) {
        found.above = middle + 1;
      } else {
        end = middle;
      }
    }
    return found;
  }
  return {};
}

inline bool isLive(abi::Entry entry) {
  return entry.base != 0 && (entry.flags() & abi::kFreed) == 0;
}

// The entry that a root belongs to, or one with a base of zero. An end pointer belongs to its
// buffer unless that has kOpenEnd, and a root at a seam to both sides: the result then spans the
// two. `around` is anything with the `entry` function of Neighbours.
template <class Around>
inline abi::Entry ownerAmong(const Around& around, uint64_t root) {
  const abi::Entry here = around.entry(-1);
  if (here.base == 0 || root > here.end()) return {0, 0};

  const bool atBase = root == here.base;
  const abi::Entry other = around.entry(atBase ? -2 : 0);
  const bool touches = atBase ? other.end() == root : other.base - root <= abi::kNearBytes;
  const bool isBlock = isLive(other) && (other.flags() & abi::kFiller) == 0;
  if (!touches || !isBlock) {
    return root == here.end() && (here.flags() & abi::kOpenEnd) != 0 ? abi::Entry{0, 0} : here;
  }
  if (!isLive(here) || (here.flags() & abi::kFiller) != 0) return other;
  const uint64_t base = atBase ? other.base : here.base;
  const uint64_t end = atBase ? here.end() : other.end();
  return abi::makeEntry(base, end - base, here.flags() & other.flags() & abi::kReadOnly);
}

inline abi::Entry findOwner(uint64_t directory, uint64_t root) {
  return ownerAmong(findNeighbours(directory, root), root);
}

}  // namespace cudamem::device
