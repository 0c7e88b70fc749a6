#include "core/state/guards.h"

#include <algorithm>
#include <numeric>

#include "report/site_table.h"
#include "support/align.h"
#include "support/hash.h"

namespace cudamem::core {
namespace {

constexpr size_t kSlots = 1024;
constexpr size_t kSlotsForALaunch = 32;
constexpr size_t kMostKinds = size_t{1} << 16;
constexpr uint8_t kPattern = 0xcb;

uint64_t kindOf(const Launch& launch) {
  uint64_t hash = mix(addressOf(launch.kernel), launch.stack);
  for (const Dim3& sizes : {launch.shape.grid, launch.shape.block}) {
    for (const uint32_t size : sizes) hash = mix(hash, size);
  }
  return hash;
}

uint64_t sizeOf(const GuardedRange& watch) { return watch.range.end - watch.range.begin; }

}  // namespace

bool Guards::hasRoom(const Launch& launch) {
  // Pinning memory may wait for the device.
  if (!slots_ && !parts_.order.mayBeWaiting(launch.stream.context)) {
    auto* memory = reinterpret_cast<Slot*>(device_.allocateMapped(kSlots * sizeof(Slot)).host);
    freeSlots_.resize(slots_.emplace(memory, memory != nullptr ? kSlots : 0).size());
    std::iota(freeSlots_.begin(), freeSlots_.end(), 0);
  }
  return freeSlots_.size() >= kSlotsForALaunch;
}

bool Guards::admits(const Launch& launch) {
  const auto now = std::chrono::steady_clock::now();
  const uint64_t kind = kindOf(launch);
  std::unique_lock lock(mutex_);
  const bool isDue = paidUntil_ <= now + (kBurst - 1) * kInterval;
  if (!isDue && !parts_.options.sync && (kinds_.contains(kind) || kinds_.size() == kMostKinds))
    return false;
  if (!hasRoom(launch)) {
    lock.unlock();
    poll();
    lock.lock();
    if (!hasRoom(launch)) return false;
  }
  if (kinds_.size() < kMostKinds) kinds_.insert(kind);
  if (isDue) paidUntil_ = std::max(paidUntil_, now) + kInterval;
  return true;
}

Guards::Guard Guards::begin(const Launch& launch, std::span<const uint64_t> pointers) {
  const StreamInfo& stream = launch.stream;
  Guard guard{.launch = launch, .since = parts_.order.now()};
  const bool isAlone = parts_.order.writesAlone(stream.id, guard.since);
  const auto gaps = parts_.memory.keepGaps();
  const std::vector<GuardedRange> ranges = parts_.memory.with([&](AllocationMap& map) {
    guard.generation = map.generation();
    return guardedRangesFor(map, stream.context, pointers);
  });
  for (const std::lock_guard lock(mutex_); const GuardedRange& range : ranges) {
    if (freeSlots_.empty() || (range.isShared && !isAlone)) continue;
    guard.watches.push_back({range, freeSlots_.back()});
    freeSlots_.pop_back();
  }
  for (Guard::Watch& watch : guard.watches) {
    Slot& slot = (*slots_)[watch.slot];  // NOLINT(bugprone-unchecked-optional-access)
    slot.before.fill(std::byte{kPattern});
    const Status status =
        watch.isOurs
            ? device_.fillInStream({watch.range.begin, sizeOf(watch)}, kPattern, stream.handle)
            : device_.downloadInStream(std::span(slot.before).first(sizeOf(watch)),
                                       watch.range.begin, stream.handle);
    if (status != kSuccess) watch.range = {};
  }
  return guard;
}

void Guards::end(Guard guard) {
  if (guard.watches.empty()) return;
  const StreamHandle stream = guard.launch.stream.handle;
  for (Guard::Watch& watch : guard.watches) {
    Slot& slot = (*slots_)[watch.slot];  // NOLINT(bugprone-unchecked-optional-access)
    if (sizeOf(watch) != 0 && device_.downloadInStream(std::span(slot.after).first(sizeOf(watch)),
                                                       watch.range.begin, stream) != kSuccess) {
      watch.range = {};
    }
  }
  // Another thread may have freed the memory meanwhile, or taken it and used it in this stream.
  if (parts_.memory.map().generation() != guard.generation) {
    for (Guard::Watch& watch : guard.watches) {
      const std::optional<Block> owner = parts_.memory.find(watch.range.begin);
      if (watch.isShared || !owner || owner->serial != watch.ownerSerial) watch.range = {};
    }
  }
  guard.done = device_.recordEvent(stream);
  // Without an event we cannot tell when the slots are free again.
  if (guard.done == nullptr) return;
  const std::lock_guard lock(mutex_);
  pending_.push_back(std::move(guard));
  hasPending_ = true;
}

// Keeps the lock while it reports, so that a wait in another thread returns after that.
void Guards::poll() {
  if (!hasPending_) return;
  const std::lock_guard lock(mutex_);
  uint64_t busyStream = 0;
  std::erase_if(pending_, [&](const Guard& guard) {
    const uint64_t stream = guard.launch.stream.id;
    const Status status = stream == busyStream ? kNotReady : device_.queryEvent(guard.done);
    if (status == kNotReady) {
      busyStream = stream;
      return false;
    }
    if (status == kSuccess) judge(guard);
    device_.releaseEvent(guard.done);
    for (const Guard::Watch& watch : guard.watches) freeSlots_.push_back(watch.slot);
    return true;
  });
  hasPending_ = !pending_.empty();
}

void Guards::judge(const Guard& guard) {
  const Launch& launch = guard.launch;
  for (const Guard::Watch& watch : guard.watches) {
    const Slot& slot = (*slots_)[watch.slot];  // NOLINT(bugprone-unchecked-optional-access)
    const std::span before = std::span(slot.before).first(sizeOf(watch));
    const auto changed = std::ranges::mismatch(before, slot.after).in1;
    if (changed == before.end() ||
        (watch.isShared && !parts_.order.writesAlone(launch.stream.id, guard.since))) {
      continue;
    }
    const LaunchInfo described = parts_.findings.describe(launch);
    parts_.findings.report(
        {.kind = watch.buffer.isFreed ? Kind::UseAfterFree : Kind::OutOfBounds,
         .stack = described.stack,
         .access = abi::AccessKind::Write,
         .space = abi::Space::Global,
         .address = watch.range.begin + (changed - before.begin()),
         .kernel = demangle(launch.kernel->name),
         .allocation = parts_.findings.describe(watch.buffer),
         .launch = described,
         .notes = {"the kernel has no checks, so the write took place, and may have gone further: "
                   "look at the sizes and strides that it was given"}});
    return;
  }
}

}  // namespace cudamem::core
