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

inline uint32_t slotOf(uint64_t address) {
  return static_cast<uint32_t>(address >> abi::kChunkShift) % abi::kDirectorySlots;
}

inline uint64_t directorySlot(uint64_t directory, uint64_t address) {
  return directory + abi::kFirstSlotOffset + uint64_t{slotOf(address)} * sizeof(uint64_t);
}

struct QuickFind {
  abi::Bounds bounds;  // Meaningless unless found.
  bool isFound;
};

// The common case in three cached loads: a root strictly inside an ordinary live allocation. For
// any other, the slow lookup must decide. `load(base, offsetBytes, index, T{})` reads
// an element of the array at that offset.
template <class Load>
inline QuickFind findQuickly(uint64_t directory, uint64_t root, Load load) {
  const uint64_t link = load(directory, abi::kFirstSlotOffset, slotOf(root), uint64_t{});
  const uint64_t leaf = abi::leafOf(directory, link);
  const uint32_t granule = static_cast<uint32_t>(root % abi::kChunkBytes) >> abi::shiftOf(link);
  const uint32_t units = load(leaf, sizeof(abi::LeafHeader), granule, uint16_t{});
  const abi::Entry entry = load(leaf, 0, units, abi::Entry{});
  return {{entry.base, entry.size()}, root - entry.base < entry.size()};
}

// How many of the `count` sorted items from `first` on begin at or below the address.
template <class Item>
inline uint32_t countUpTo(uint64_t first, uint32_t count, uint64_t address) {
  uint32_t begin = 0;
  for (uint32_t end = count; begin < end;) {
    const uint32_t middle = (begin + end) / 2;
    if (*at<const uint64_t>(first + uint64_t{middle} * sizeof(Item)) <= address) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// The entries on both sides of an address. One that is not there has a size and a base of zero.
struct Neighbours {
  uint64_t first = 0;  // The address of the leaf's first entry,
  uint32_t count = 0;
  uint32_t above = 0;  // and the index of the first whose base is above the address.
  uint32_t formerCount = 0;
  uint32_t layoutCount = 0;

  // entry(-1) is the last that starts at or below the address, entry(0) the one after it.
  [[nodiscard]] abi::Entry entry(int offset) const {
    const uint32_t index = above + offset;
    return index < count ? at<const abi::Entry>(first)[index] : abi::Entry{0, 0};
  }
};

// `link` is what the address's directory slot holds. Leaves do not change, so they may be cached.
inline Neighbours neighboursFrom(uint64_t directory, uint64_t link, uint64_t address) {
  while (link != 0) {
    const uint64_t leaf = abi::leafOf(directory, link);
    const abi::LeafHeader& header = *at<const abi::LeafHeader>(leaf);
    if (header.chunk == address >> abi::kChunkShift) {
      const uint64_t first = leaf + header.entriesOffsetBytes;
      return {first, header.count, countUpTo<abi::Entry>(first, header.count, address),
              header.formerCount, header.layoutCount};
    }
    link = header.next;
  }
  return {};
}

inline Neighbours findNeighbours(uint64_t directory, uint64_t address) {
  return neighboursFrom(directory, loadFresh<uint64_t>(directorySlot(directory, address)), address);
}

// That of the allocation which holds the address, or one of no size.
inline abi::Layout layoutAt(const Neighbours& around, uint64_t address) {
  const uint64_t first = around.first + uint64_t{around.count} * sizeof(abi::Entry) +
                         uint64_t{around.formerCount} * sizeof(abi::FormerBlock);
  const uint32_t above = countUpTo<abi::Layout>(first, around.layoutCount, address);
  if (above == 0) return {};
  const abi::Layout& layout = at<const abi::Layout>(first)[above - 1];
  return address - layout.base < layout.sizeBytes ? layout : abi::Layout{};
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
  return abi::makeEntry(base, end - base,
                        here.flags() & other.flags() & (abi::kReadOnly | abi::kHasLayout));
}

// Which launch is asking.
struct LaunchNumber {
  uint32_t own;     // The low bits. Zero if the kernel does not know them.
  uint64_t oldest;  // State::oldestLaunch

  [[nodiscard]] bool isAtMost(uint64_t launch) const {
    return own != 0 ? static_cast<int32_t>(static_cast<uint32_t>(launch) - own) >= 0
                    : oldest <= launch;
  }
};

// One entry that spans all former blocks which the launch still sees, and which hold the root, end
// at it or begin just above it. Its base is zero if there is none.
inline abi::Entry formerAt(const Neighbours& around, uint64_t root, LaunchNumber launch) {
  const uint64_t first = around.first + uint64_t{around.count} * sizeof(abi::Entry);
  abi::Entry span{0, 0};
  bool holdsRoot = false;
  uint32_t index = countUpTo<abi::FormerBlock>(first, around.formerCount, root + abi::kNearBytes);
#pragma unroll 1
  while (index-- != 0) {
    const abi::FormerBlock& former = at<const abi::FormerBlock>(first)[index];
    if (former.entry.end() < root) break;
    if (!launch.isAtMost(former.lastLaunch)) continue;
    holdsRoot |= former.entry.base <= root;
    span = span.base == 0 ? former.entry
                          : abi::makeEntry(former.entry.base, span.end() - former.entry.base, 0);
  }
  return holdsRoot || root <= around.entry(-1).end() ? span : abi::Entry{0, 0};
}

// Like ownerAmong, as one launch sees it. A kernel that was in flight when memory changed hands may
// hold a pointer from before the change or from after it.
inline abi::Entry ownerFor(const Neighbours& around, uint64_t root, LaunchNumber launch) {
  const abi::Entry owner = ownerAmong(around, root);
  const abi::Entry former = formerAt(around, root, launch);
  if (former.base == 0 || (owner.flags() & abi::kFiller) != 0) return owner;
  if (!isLive(owner)) return former;
  const uint64_t base = owner.base < former.base ? owner.base : former.base;
  return abi::makeEntry(base, (owner.end() > former.end() ? owner.end() : former.end()) - base, 0);
}

}  // namespace cudamem::device
