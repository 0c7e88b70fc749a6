// The layout of the device-resident allocation table.
//
// The address space is cut into chunks. A directory slot, chosen by the low bits of the chunk's
// number, points to the chunk's leaf; chunks that share a slot are chained. A leaf is
//
//   LeafHeader | uint16_t index[kChunkBytes >> shift], padded to 16 bytes | Entry entries[count] |
//   FormerBlock formers[formerCount] | Layout layouts[layoutCount]
//
// Its entries are sorted, do not overlap, and are all those that come within kNearBytes of the
// chunk, gap included. index[g] is the offset from the leaf's start, in 16-byte units, of an entry
// without kSlowFlags, or zero. If any such entries reach into granule g, it is the last of them. So
// a lookup is three loads and no branch. Leaves never change: the host writes a new one, and then
// the slot.
#pragma once

#include <cstdint>

namespace cudamem::abi {

inline constexpr unsigned kChunkShift = 21;
inline constexpr uint64_t kChunkBytes = uint64_t{1} << kChunkShift;
inline constexpr uint32_t kDirectorySlots = 1U << 18;

// A link has a leaf's address, and in its low bits the shift that gives a granule's number. It is
// stored xor that of the empty leaf, whose zeros begin the directory, so an unused slot is zero.
inline constexpr uint64_t kLeafAlignment = 32;
inline constexpr uint64_t kLinkShiftMask = kLeafAlignment - 1;
inline constexpr uint64_t kFirstSlotOffset = 256;
inline constexpr uint64_t kDirectoryBytes = kFirstSlotOffset + kDirectorySlots * sizeof(uint64_t);

constexpr uint64_t makeLink(uint64_t directory, uint64_t leaf, unsigned shift) {
  return (leaf | shift) ^ (directory | kChunkShift);
}
constexpr uint32_t shiftOf(uint64_t link) {
  return (static_cast<uint32_t>(link) ^ kChunkShift) & kLinkShiftMask;
}
constexpr uint64_t leafOf(uint64_t directory, uint64_t link) {
  return (link & ~kLinkShiftMask) ^ directory;
}

// Unused bytes behind each allocation that has kHasGap.
inline constexpr uint64_t kGapBytes = 4096;
// A root this close before a block, and inside its neighbour, may belong to either.
inline constexpr uint64_t kNearBytes = 16;

struct LeafHeader {
  uint64_t noEntry[2];  // Zeros, where an index of zero leads.
  uint64_t chunk;       // address >> kChunkShift
  uint64_t next;        // A link.
  uint32_t count;
  uint32_t entriesOffsetBytes;
  uint32_t formerCount;  // This or `count` is at least one.
  uint32_t layoutCount;
};
static_assert(sizeof(LeafHeader) == 48);

enum EntryFlag : uint16_t {
  kHasGap = 1 << 0,
  kShadowed = 1 << 1,      // Has a byte of shadow for each byte, at shadowOffset(size).
  kFreed = 1 << 2,         // In quarantine, or a released pool block.
  kFiller = 1 << 3,        // Valid memory without bounds of its own, as between a pool's blocks.
  kReadOnly = 1 << 4,      // A __constant__ variable.
  kSeam = 1 << 5,          // Another live entry lies within kNearBytes.
  kOpenEnd = 1 << 6,       // Memory that we do not know may begin where this ends.
  kBesideFormer = 1 << 7,  // Kernels of earlier launches may see a FormerBlock here instead.
  kForeign = 1 << 8,       // Another context's, without peer access.
  kMapping = 1 << 9,       // A run of mappings, which may grow while a kernel runs.
  kSparse = 1 << 10,       // Such a run that does not fill its reservation.
  kHasLayout = 1 << 11,    // One of the leaf's layouts holds it.
};
// The index leaves entries with these flags to the slow lookup.
inline constexpr uint16_t kSlowFlags =
    kFreed | kFiller | kReadOnly | kSeam | kBesideFormer | kForeign | kSparse | kHasLayout;

struct alignas(16) Entry {
  uint64_t base;
  uint64_t sizeAndFlags;  // Flags in the top 16 bits.

  [[nodiscard]] constexpr uint64_t size() const { return sizeAndFlags << 16 >> 16; }
  [[nodiscard]] constexpr uint16_t flags() const { return sizeAndFlags >> 48; }
  [[nodiscard]] constexpr uint64_t end() const { return base + size(); }
  [[nodiscard]] constexpr Entry with(uint16_t moreFlags) const {
    return {base, sizeAndFlags | uint64_t{moreFlags} << 48};
  }
};
constexpr Entry makeEntry(uint64_t base, uint64_t sizeBytes, uint16_t flags) {
  return {base, sizeBytes | uint64_t{flags} << 48};
}

// Memory that was given up while kernels were in flight. They came first in stream order, so they
// must still find it live, and later ones must not. A leaf's are sorted and do not overlap.
struct FormerBlock {
  Entry entry;          // Has kBesideFormer.
  uint64_t lastLaunch;  // The number of the last launch for which it is live.
  uint64_t padding;
};

// What there is to know of an allocation beyond its entries. A leaf's are sorted.
struct Layout {
  // A pitch is a multiple of this, and no image has 2^32 of them.
  static constexpr uint32_t kPitchUnitBytes = 32;

  uint64_t base;
  uint64_t sizeBytes;
  uint64_t poolShadowOffset;  // For the marks in it, or zero.
  uint32_t pitchBytes;        // Zero unless each row has bounds of its own.
  uint32_t widthBytes;
};

// With uninit=1 an allocation is laid out as data, gap, shadow. The data starts as kPoisonByte and
// the shadow as zero. A byte is uninitialised while both still hold, so writes by code that we did
// not compile draw no report.
inline constexpr uint8_t kPoisonByte = 0xa7;
constexpr uint64_t shadowOffset(uint64_t sizeBytes) {
  return (sizeBytes + kGapBytes + 15) & ~uint64_t{15};
}

}  // namespace cudamem::abi
