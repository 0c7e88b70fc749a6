// Tracks the blocks of device-side malloc, in a hash table that the device itself keeps.
//
// A block is filed under the smallest level whose granules can hold it, by the granule that it
// starts in. So a block that holds an address is in one of two buckets of each level in use. A
// block that finds its bucket full is not tracked, and is then unknown memory like any other.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "abi/table.h"
#include "device/hardware.h"

namespace cudamem::device {

struct HeapBlock {
  uint64_t base;          // Zero if the place is free.
  uint64_t sizeAndFlags;  // As in abi::Entry. Zero until the block is ready, and once it is gone.
  abi::Handle allocated;
  abi::Handle freed;
};

inline constexpr uint32_t kBucketBlocks = 16;
inline constexpr uint32_t kHeldBlocks = 1024;
inline constexpr unsigned kFirstLevelShift = 7;
inline constexpr unsigned kLevelStep = 2;

// State::heap holds this, then the buckets.
struct HeapHeader {
  uint32_t levelsInUse;
  uint32_t nextHeld;
  uint64_t heldBytes;
  uint64_t held[kHeldBlocks];  // The quarantine: addresses of HeapBlocks, or zero.
};

class Heap {
 public:
  explicit Heap(const abi::State& state) : state_(state) {}

  [[nodiscard]] bool isTracked() const {
    return state_.heapBytes >= sizeof(HeapHeader) + kBucketBlocks * sizeof(HeapBlock);
  }
  [[nodiscard]] HeapHeader& header() const { return global<HeapHeader>(state_.heap); }

  // The address of the HeapBlock that holds `address`, or else of one that ends there; or zero.
  [[nodiscard]] uint64_t find(uint64_t address) const {
    uint64_t found = 0;
    uint32_t levels = isTracked() ? readFresh(header().levelsInUse) : 0;
#pragma unroll 1
    for (; levels != 0; levels &= levels - 1) {
      const unsigned shift = shiftOf(__builtin_ctz(levels));
      const uint64_t here = bucket(shift, address >> shift);
      const uint64_t below = bucket(shift, (address >> shift) - 1);
      uint32_t near = nearBlocks(here, address, shift);
      near |= nearBlocks(below, address, shift) << kBucketBlocks;
#pragma unroll 1
      for (; near != 0; near &= near - 1) {
        const uint32_t probe = __builtin_ctz(near);
        const uint64_t place =
            (probe < kBucketBlocks ? here : below) + probe % kBucketBlocks * sizeof(HeapBlock);
        const abi::Entry entry = entryAt(place);
        if (entry.size() == 0 || address - entry.base > entry.size()) continue;
        if (address != entry.end()) return place;
        found = place;
      }
    }
    return found;
  }

  static abi::Entry entryAt(uint64_t place) {
    if (place == 0) return {0, 0};
    const HeapBlock& block = global<HeapBlock>(place);
    const uint64_t base = readFresh(block.base);
    const abi::Entry entry{base, base == 0 ? 0 : readFresh(block.sizeAndFlags)};
    // The place may have changed hands between the two loads.
    return base != 0 && readFresh(block.base) == base ? entry : abi::Entry{0, 0};
  }

  void add(uint64_t base, uint64_t sizeBytes, abi::Handle site) const {
    unsigned level = 0;
    while (sizeBytes >> shiftOf(level) != 0) ++level;
    if ((readFresh(header().levelsInUse) >> level & 1) == 0) {
      __atomic_fetch_or(&header().levelsInUse, 1U << level, __ATOMIC_RELAXED);
    }
    const uint64_t first = bucket(shiftOf(level), base >> shiftOf(level));
#pragma unroll 1
    for (uint32_t probe = 0; probe < kBucketBlocks; ++probe) {
      auto& block = global<HeapBlock>(first + probe * sizeof(HeapBlock));
      if (readFresh(block.base) != 0 || compareAndSwap<uint64_t>(block.base, 0, base) != 0)
        continue;
      writeThrough(block.allocated, site);
      writeThrough<abi::Handle>(block.freed, 0);
      writeThrough(block.sizeAndFlags, sizeBytes);
      fenceDevice();
      return;
    }
  }

  // Forgets the block, and returns its address for the real free.
  static uint64_t remove(uint64_t place) {
    auto& block = global<HeapBlock>(place);
    const uint64_t base = readFresh(block.base);
    writeThrough<uint64_t>(block.sizeAndFlags, 0);
    fenceDevice();
    writeThrough<uint64_t>(block.base, 0);
    fenceDevice();
    return base;
  }

 private:
  static unsigned shiftOf(unsigned level) { return kFirstLevelShift + level * kLevelStep; }

  // A bit for each block that starts close enough below. Without branches, the loads overlap.
  static uint32_t nearBlocks(uint64_t bucket, uint64_t address, unsigned shift) {
    uint32_t near = 0;
#pragma unroll 4
    for (uint32_t probe = 0; probe < kBucketBlocks; ++probe) {
      const uint64_t base = readFresh(global<HeapBlock>(bucket + probe * sizeof(HeapBlock)).base);
      near |= static_cast<uint32_t>((address - base) >> shift == 0) << probe;
    }
    return near;
  }

  [[nodiscard]] uint64_t bucket(unsigned shift, uint64_t granule) const {
    constexpr uint64_t kBucketBytes = kBucketBlocks * sizeof(HeapBlock);
    const uint64_t buckets = (state_.heapBytes - sizeof(HeapHeader)) / kBucketBytes;
    const uint32_t hash = (static_cast<uint32_t>(granule) + (shift << 26)) * 0x9e3779b9U;
    return state_.heap + sizeof(HeapHeader) + (hash * buckets >> 32) * kBucketBytes;
  }

  const abi::State& state_;
};

}  // namespace cudamem::device
