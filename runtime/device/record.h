// Stores a violation: the first of its kind in the ring, and its repeats as a count.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "device/hardware.h"

namespace cudamem::device {

struct Violation {
  abi::Fault fault = abi::Fault::OutOfBounds;
  abi::Handle site = 0;
  abi::Handle caller = 0;
  abi::Handle variable = 0;
  abi::LaunchTag tag = 0;
  uint64_t address = 0;
  uint64_t sizeBytes = 0;
  abi::Bounds bounds{0, 0};
  uint32_t repeats = 1;
  bool wasStopped = false;
  uint64_t heapBlock = 0;  // The address of a heap block's two site handles.
};

inline constexpr uint32_t kMaxProbes = 128;
inline constexpr uint32_t kBeingWritten = ~uint32_t{0};
// A site that has faulted this often, for this long, in one launch is in an endless loop or a
// storm.
inline constexpr int64_t kStopAfterFaults = 4096;
inline constexpr int64_t kStopAfterNs = 1'000'000'000;
inline constexpr int64_t kMentionSuppressedAfterNs = 10 * kStopAfterNs;
// Repeats may take this fraction of the ring, so that they crowd out no first record.
inline constexpr uint32_t kRepeatShareDivisor = 4;

inline uint64_t mix(uint64_t seed, uint64_t value) {
  const uint64_t product = (seed ^ value) * 0x9e3779b97f4a7c15;
  return product ^ product >> 29;
}

inline bool isSuppressed(const abi::State& state, const Violation& violation) {
#pragma unroll 1
  for (unsigned part = 0; part < 3 && state.suppressionCount != 0; ++part) {
    const uint64_t key = part == 0   ? violation.site
                         : part == 1 ? violation.caller
                                     : abi::kernelOf(violation.tag);
    for (uint32_t begin = 0, end = state.suppressionCount; begin < end;) {
      const uint32_t middle = (begin + end) / 2;
      const auto& entry = (&global<const abi::Suppression>(state.suppressions))[middle];
      if (entry.key == key &&
          (entry.faultMask >> static_cast<unsigned>(violation.fault) & 1) != 0) {
        return true;
      }
      if (entry.key < key) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
  }
  return false;
}

inline abi::Slot& slotAt(const abi::State& state, uint32_t index) {
  return (&global<abi::Slot>(state.slots))[index];
}

inline abi::Record& recordAt(const abi::State& state, uint32_t position) {
  return (&global<abi::Record>(state.ring))[position & (state.ringRecords - 1)];
}

// Returns slotCount if there is no room.
inline uint32_t claimSlot(const abi::State& state, const Violation& violation) {
  // One site may reach both valid unknown memory and none at all: keep a suspect for each region.
  const uint64_t region = violation.fault == abi::Fault::Suspect ? violation.address >> 30 << 8 : 0;
  uint64_t key = mix(mix(0, violation.site), violation.caller);
  key =
      mix(mix(key, abi::kernelOf(violation.tag)), region | static_cast<uint8_t>(violation.fault)) |
      1;
#pragma unroll 1
  for (uint32_t probe = 0; probe < kMaxProbes; ++probe) {
    const uint32_t index = (static_cast<uint32_t>(key >> 32) + probe) & (state.slotCount - 1);
    uint64_t owner = readFresh(slotAt(state, index).key);
    if (owner == 0) owner = compareAndSwap<uint64_t>(slotAt(state, index).key, 0, key);
    if (owner == 0 || owner == key) return index;
  }
  return state.slotCount;
}

inline void countLost(abi::State& state) {
  if (fetchAdd<uint64_t>(state.lost, 1) == 0) {
    writeThrough(global<abi::RingControl>(state.ringControl).lost, 1U);
  }
}

// Returns the record's position plus one, or zero if the ring is full.
inline uint32_t publish(abi::State& state, const Violation& violation, uint32_t slotIndex,
                        bool isRepeat) {
  const auto room = static_cast<int32_t>(state.ringRecords / (isRepeat ? kRepeatShareDivisor : 1));
  uint32_t position = readFresh(state.produced);
  while (true) {
    const uint32_t consumed = readFresh(global<abi::RingControl>(state.ringControl).consumed);
    if (static_cast<int32_t>(position - consumed) >= room) return 0;
    const uint32_t seen = compareAndSwap(state.produced, position, position + 1);
    if (seen == position) break;
    position = seen;
  }

  abi::Record& record = recordAt(state, position);
  record.site = violation.site;
  record.caller = violation.caller;
  record.variable = violation.variable;
  const bool onHeap = violation.heapBlock != 0;
  record.allocated = onHeap ? loadFresh<abi::Handle>(violation.heapBlock) : 0;
  record.freed = onHeap ? loadFresh<abi::Handle>(violation.heapBlock + sizeof(abi::Handle)) : 0;
  record.tag = violation.tag;
  record.address = violation.address;
  record.sizeBytes = violation.sizeBytes;
  record.bounds.base = violation.bounds.base;
  record.bounds.size = violation.bounds.size;
  record.countFloor = violation.repeats;
  record.slot = slotIndex;
  record.fault = violation.fault;
  record.isRepeat = isRepeat ? 1 : 0;
  const uint64_t root = violation.bounds.base & abi::kAddressMask;
  const uint64_t place = root != 0 ? root : violation.address;
  record.space = isShared(place)  ? abi::Space::Shared
                 : isLocal(place) ? abi::Space::Local
                                  : abi::Space::Unknown;
  describeThread(record);
  fenceSystem();
  writeThrough(record.ready, position + 1);
  fenceSystem();
  return position + 1;
}

// True once for each of the first few buffers that a launch faults on here.
inline bool isNewInLaunch(abi::Slot& slot, uint64_t base) {
  constexpr unsigned kBufferBits = 24;
  const uint64_t launch = (gridId() + 1) << kBufferBits;
  const uint64_t ours = launch | mix(0, base) >> (64 - kBufferBits);
#pragma unroll 1
  for (uint64_t& buffer : slot.buffers) {
    uint64_t seen = readFresh(buffer);
    if (seen < launch) {
      if (compareAndSwap(buffer, seen, ours) == seen) return true;
      seen = readFresh(buffer);
    }
    if (seen == ours) break;
  }
  return false;
}

inline bool keepsFaulting(abi::Slot& slot, uint64_t count, int64_t limitNs) {
  const uint64_t grid = gridId() + 1;
  if (readFresh(slot.gridId) < grid) {
    writeThrough(slot.sinceNs, nanoseconds());
    writeThrough(slot.countThen, count);
    fenceDevice();
    writeThrough(slot.gridId, grid);
    return false;
  }
  return static_cast<int64_t>(count - readFresh(slot.countThen)) > kStopAfterFaults &&
         static_cast<int64_t>(nanoseconds() - readFresh(slot.sinceNs)) > limitNs;
}

// Whether the program goes on exactly as it would without us.
inline bool changesNothing(abi::Fault fault) {
  return fault == abi::Fault::Suspect || fault == abi::Fault::UninitializedRead;
}

// Whether the context may die before another thread has finished writing the record.
inline bool mayBeFatal(abi::Fault fault) {
  return fault == abi::Fault::Suspect || fault == abi::Fault::Trap;
}

// Returns whether the thread must stop.
inline bool recordOnce(abi::State& state, const Violation& violation) {
  const bool isSuppressed = violation.fault == abi::Fault::SuppressedForLong;
  const uint32_t index = claimSlot(state, violation);
  if (index == state.slotCount) {
    if (!isSuppressed && violation.fault != abi::Fault::Suspect) countLost(state);
    return false;
  }
  abi::Slot& slot = slotAt(state, index);
  if (isSuppressed &&
      !keepsFaulting(slot, fetchAdd<uint64_t>(slot.count, 1), kMentionSuppressedAfterNs)) {
    return false;
  }

  const bool isFinding = !isSuppressed && violation.fault != abi::Fault::Suspect;
  const bool isNewBuffer = isFinding && violation.fault != abi::Fault::Stopped &&
                           isNewInLaunch(slot, violation.bounds.base);
  uint32_t position = readFresh(slot.position);
  const bool isFirst = position == 0 && compareAndSwap(slot.position, 0U, kBeingWritten) == 0;
  const uint32_t published =
      isFirst || isNewBuffer ? publish(state, violation, index, !isFirst) : 0;
  if (isFirst) {
    position = published;
    writeThrough(slot.position, position);
    if (isFinding && position == 0) countLost(state);
    if (isFinding && (state.flags & abi::kBreakOnFault) != 0) breakpoint();
  }
  if (mayBeFatal(violation.fault)) {
    while (readFresh(slot.position) == kBeingWritten) fenceDevice();
  }
  if (!isFinding) return false;

  const uint64_t before = fetchAdd<uint64_t>(slot.count, violation.repeats);
  const uint64_t count = before + violation.repeats;
  const bool passedPowerOfTwo = (before ^ count) > before;
  if (passedPowerOfTwo && position != 0 && position != kBeingWritten &&
      readFresh(state.produced) - position < state.ringRecords) {
    writeThrough(recordAt(state, position - 1).countFloor, count);
  }
  return !changesNothing(violation.fault) && keepsFaulting(slot, count, kStopAfterNs);
}

// Skipped accesses can make a loop endless, so this ends a thread whose site keeps faulting.
inline void record(abi::State& state, Violation violation) {
#pragma unroll 1
  while (true) {
    const bool mustStop = recordOnce(state, violation);
    if (violation.fault == abi::Fault::Stopped) {
      if (violation.wasStopped) return;
      exitThread();
    }
    if (!mustStop && !violation.wasStopped) return;
    violation.fault = abi::Fault::Stopped;
  }
}

}  // namespace cudamem::device
