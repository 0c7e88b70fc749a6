// Device-side malloc and free, with a quarantine that gives way before any allocation fails.
#pragma once

#include <cstddef>
#include <cstdint>

#include "device/heap.h"
#include "device/record.h"

extern "C" {
__attribute__((device)) void* malloc(size_t sizeBytes);
__attribute__((device)) void free(void* pointer);
}

namespace cudamem::device {

// Puts `place`, which may be zero, in the quarantine's slot, and frees the block that was there.
inline bool replaceHeld(const Heap& heap, uint32_t slot, uint64_t place) {
  const uint64_t old = __atomic_exchange_n(&heap.header().held[slot], place, __ATOMIC_RELAXED);
  if (old == 0) return false;
  fetchAdd(heap.header().heldBytes, -Heap::entryAt(old).size());
  free(at<void>(Heap::remove(old)));
  return true;
}

// Returns whether that may have made room. Other threads may be emptying it too.
inline bool emptyQuarantine(const Heap& heap) {
  const bool heldAny = readFresh(heap.header().heldBytes) != 0;
#pragma unroll 1
  for (uint32_t slot = 0; heldAny && slot < kHeldBlocks; ++slot) {
    if (readFresh(heap.header().held[slot]) != 0) replaceHeld(heap, slot, 0);
  }
  return heldAny;
}

inline void* allocate(const abi::State* state, size_t sizeBytes, abi::Handle site) {
  constexpr unsigned kMaxTries = 4;
  void* pointer = nullptr;
#pragma unroll 1
  for (unsigned tries = 1;; ++tries) {
    pointer = malloc(sizeBytes);
    if (state == nullptr || !Heap(*state).isTracked()) return pointer;
    if (pointer != nullptr || tries == kMaxTries) break;
    if (!emptyQuarantine(Heap(*state)) && tries > 1) break;
  }
  if (pointer == nullptr || sizeBytes == 0) return pointer;
  const Heap heap(*state);
  const auto base = reinterpret_cast<uint64_t>(pointer);
  // Code that we did not compile may have freed a block that was here.
  const uint64_t stale = heap.find(base);
  if (stale != 0 && base != Heap::entryAt(stale).end()) Heap::remove(stale);
  heap.add(base, sizeBytes, site);
  return pointer;
}

inline void quarantine(const abi::State& state, uint64_t place, uint64_t sizeBytes) {
  const Heap heap(state);
  const uint32_t slot = fetchAdd(heap.header().nextHeld, 1U) % kHeldBlocks;
  replaceHeld(heap, slot, 0);
  if (fetchAdd(heap.header().heldBytes, sizeBytes) + sizeBytes <= state.heapQuarantineBytes) {
    replaceHeld(heap, slot, place);
    return;
  }
  fetchAdd(heap.header().heldBytes, -sizeBytes);
  free(at<void>(Heap::remove(place)));
}

// `violation` says who is freeing. A faulty free is skipped.
inline void release(abi::State& state, uint64_t address, abi::Handle site, Violation violation) {
  const uint64_t place = Heap(state).find(address);
  const abi::Entry entry = Heap::entryAt(place);
  violation.address = address;
  violation.fault = abi::Fault::InvalidFree;
  if (entry.size() != 0 && address != entry.end()) {
    auto& block = global<HeapBlock>(place);
    const uint64_t freed = abi::makeEntry(0, entry.size(), abi::kFreed).sizeAndFlags;
    if (address == entry.base) {
      if (compareAndSwap(block.sizeAndFlags, entry.size(), freed) == entry.size()) {
        writeThrough(block.freed, site);
        fenceDevice();
        quarantine(state, place, entry.size());
        return;
      }
      violation.fault = abi::Fault::DoubleFree;
    }
    violation.bounds = {entry.base, entry.size()};
    violation.heapBlock = place + offsetof(HeapBlock, allocated);
  } else if (!isShared(address) && !isLocal(address)) {
    const abi::Entry owner = ownerAmong(findNeighbours(state.directory, address), address);
    if (owner.base == 0 || address == owner.end()) {
      free(at<void>(address));  // A block that we did not see allocated.
      return;
    }
    violation.bounds = {owner.base, owner.size()};
  }
  if (!isSuppressed(state, violation)) record(state, violation);
}

}  // namespace cudamem::device
