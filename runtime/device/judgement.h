// Judges an access whose inline test has failed, by its bounds, the table and the device's heap.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "device/hardware.h"
#include "device/heap.h"
#include "device/on_chip.h"
#include "device/record.h"
#include "device/table_lookup.h"
#include "device/uninit.h"
#include "device/verdict.h"

namespace cudamem::device {

inline bool isOnChip(uint64_t address) { return isShared(address) || isLocal(address); }

struct Judgement {
  Verdict verdict;
  uint64_t heapBlock = 0;
  bool isKnownSuppressed = false;
};

inline LaunchNumber launchOf(const abi::State& state, abi::LaunchTag tag) {
  return {abi::launchOf(tag), state.oldestLaunch};
}

inline bool isTableBehind(const abi::State& state) {
  return readFresh(state.tableVersion) !=
         readFresh(global<abi::RingControl>(state.ringControl).tableVersion);
}

// What the root says, or the address if the root is in no buffer or is to be ignored.
inline Judgement judgeByTable(const abi::State& state, const Request& request, abi::Bounds root,
                              LaunchNumber launch, bool ignoresRoot) {
#pragma unroll 1
  for (bool byAddress = ignoresRoot;; byAddress = true) {
    const uint64_t address = byAddress ? request.address : root.base & abi::kAddressMask;
    if (byAddress && isOnChip(address)) return {};
    const Neighbours around = findNeighbours(state.directory, address);
    if (byAddress) {
      const Verdict verdict = judgeByAddress(around, request, launch);
      if (verdict.buffer.base != 0) return {verdict};
    } else if (const abi::Entry owner = ownerFor(around, address, launch); owner.base != 0) {
      if ((owner.flags() & abi::kFiller) != 0) continue;
      return {judgeAgainst(request, owner)};
    }
    const uint64_t block = Heap(state).find(address);
    const abi::Entry entry = Heap::entryAt(block);
    if (entry.size() != 0) return {judgeAgainst(request, entry), block};
    if (byAddress) return {{true, classifyUnknown(state, request.address, root)}};
  }
}

inline Judgement judge(const abi::State& state, const Request& request, Violation violation) {
  const abi::Bounds bounds = violation.bounds;
  if (isPacked(bounds, abi::RootState::Ended)) {
    // The pointer may be a neighbour's, which only lies there.
    const abi::Bounds ended = unpackBounds(bounds, request.address);
    if (request.address - ended.base >= ended.size || !isLocal(request.address)) return {};
    return {{true, abi::Fault::UseAfterScope, abi::makeEntry(ended.base, ended.size, 0)}};
  }
  const bool asksTable = bounds.size == 0 && abi::stateOf(bounds) != abi::RootState::Empty &&
                         abi::stateOf(bounds) != abi::RootState::Freed;
  Judgement result{{!fits(request, bounds.base, bounds.size)}};
  if (bounds.size == 0 && abi::stateOf(bounds) == abi::RootState::Freed) {
    result.verdict.fault = abi::Fault::UseAfterFree;
  }
  // A second round, by address alone, excuses what origin=0 or a suppression lets through, and the
  // other mappings of a reservation.
  bool isLenient = false;
#pragma unroll 1
  for (bool excusing = !asksTable;; excusing = true) {
    violation.fault = result.verdict.fault;
    if (excusing) {
      if (!result.verdict.isFaulty) return result;
      result.isKnownSuppressed = isSuppressed(state, violation);
      isLenient = (state.flags & abi::kAnyOrigin) != 0 || result.isKnownSuppressed;
      if (!isLenient && (readFresh(state.flags) & abi::kHasMappings) == 0) return result;
    }
    const Judgement found =
        judgeByTable(state, request, bounds, launchOf(state, violation.tag), excusing);
    const abi::Entry reached = found.verdict.buffer;
    if (!excusing) {
      if (found.verdict.isFaulty && reached.base != 0 && isTableBehind(state)) {
        return {{true, abi::Fault::Suspect}};
      }
      result = found;
      continue;
    }
    const bool isLiveMemory =
        isLive(reached) && (!found.verdict.isFaulty || (reached.flags() & abi::kForeign) != 0);
    if (isLenient) return isLiveMemory ? Judgement{{false, {}, reached}, found.heapBlock} : result;

    const uint64_t root = bounds.base & abi::kAddressMask;
    const abi::Entry from = findNeighbours(state.directory, root).entry(-1);
    if ((from.flags() & abi::kMapping) == 0 || root > from.end()) return result;
    if (isLiveMemory && shareReservation(from, reached)) return found;
    return isTableBehind(state) ? Judgement{{true, abi::Fault::Suspect}} : result;
  }
}

// An address that is far enough from shared memory would pass for one inside it.
inline abi::Bounds unpackWatched(abi::Bounds packed, const Request& request) {
  const abi::Bounds bounds = unpackBounds(packed, request.address);
  return isShared(request.address) || !fits(request, bounds.base, bounds.size)
             ? bounds
             : abi::rootBounds(bounds.base, abi::RootState::Empty);
}

inline bool trackShared(const abi::State& state, const Request& request, abi::Bounds bounds,
                        abi::LaunchTag tag) {
  const uint64_t block = uint64_t{abi::launchOf(tag)} << 32 | static_cast<uint32_t>(blockNumber());
  return Shadow(bounds, SharedMarks{state.sharedMarks, block}).track(request);
}

// A loop that runs off its buffer leaves the neighbourhood soon; a halo does not.
inline bool isFarFromBuffer(const Violation& violation) {
  const uint64_t offset = violation.address - (violation.bounds.base & abi::kAddressMask);
  return offset + abi::kGapBytes > violation.bounds.size + 2 * abi::kGapBytes;
}

}  // namespace cudamem::device
