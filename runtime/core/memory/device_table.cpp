#include "core/memory/device_table.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "support/align.h"
#include "support/diagnostics.h"

namespace cudamem::core {
namespace {

constexpr uint64_t kSegmentBytes = 2 * kMiB;
// How far the arena may outgrow the table while there is no moment without readers.
constexpr uint64_t kGarbageLimitBytes = 128 * kMiB;
// A running kernel may have cached the line in which the last upload ended.
constexpr uint64_t kCacheLineBytes = 256;
// Changed slots that lie this close together go in one copy.
constexpr uint32_t kSlotsPerCopyGap = 2048;
// Among more changed slots, it is quicker to upload a leaf than to see whether it is as it was.
constexpr size_t kMostComparedSlots = 8;

}  // namespace

// New leaves, chain after chain, in the order of their slots.
struct DeviceTable::Batch {
  struct Leaf {
    size_t offsetBytes;
    unsigned shift;
  };
  struct Change {
    uint32_t slot;
    size_t firstLeaf;
    size_t leafCount;
    size_t offsetBytes;
    size_t sizeBytes;
    size_t oldSizeBytes;
  };

  std::vector<std::byte> bytes;
  std::vector<Leaf> leaves;
  std::vector<Change> changes;
  bool comparesLeaves = false;

  // Chains the change's leaves, given where they will lie, and returns the link to the first.
  uint64_t link(const Change& change, uint64_t directory, uint64_t address) {
    uint64_t next = 0;
    for (const Leaf& leaf : std::span(leaves).subspan(change.firstLeaf, change.leafCount)) {
      std::memcpy(&bytes[leaf.offsetBytes + offsetof(abi::LeafHeader, next)], &next, sizeof next);
      next = abi::makeLink(directory, address + leaf.offsetBytes - change.offsetBytes, leaf.shift);
    }
    return next;
  }
};

DeviceTable::DeviceTable(Device& device, uint64_t directory, AllocationMap& map,
                         std::mutex& mapMutex)
    : device_(device), directory_(directory), map_(map), mapMutex_(mapMutex) {
  const std::lock_guard lock(mapMutex_);
  map_.subscribe(changes_);
}

DeviceTable::~DeviceTable() {
  const std::lock_guard lock(mapMutex_);
  map_.unsubscribe(changes_);
}

bool DeviceTable::hasChanges(Readers readers) const {
  return changes_.isPending.load() || (!formers_.empty() && formers_.earliest() < readers.oldest);
}

void DeviceTable::setUnreachable(std::vector<ContextId> contexts) {
  if (contexts == unreachable_) return;
  unreachable_ = std::move(contexts);
  const std::lock_guard lock(mapMutex_);
  map_.forEach([&](const Block& block) { changes_.touch(block.range()); });
}

bool DeviceTable::update(Readers readers) {
  Batch batch{.bytes = std::move(spareBytes_)};
  batch.bytes.clear();
  {
    const std::lock_guard lock(mapMutex_);
    const std::vector<uint32_t> slots = takeDirtySlots(readers);
    batch.comparesLeaves = slots.size() <= kMostComparedSlots;
    for (const uint32_t slot : slots) encode(slot, batch);
    changes_.isPending.store(false);
  }
  if (!readers.any() && canRewriteInPlace(batch)) {
    device_.upload(abi::leafOf(directory_, links_[batch.changes.front().slot]), batch.bytes);
  } else if (!batch.changes.empty()) {
    links_.resize(abi::kDirectorySlots);
    if (uploadLeaves(batch) == kSuccess) uploadSlots(batch);
  }
  if (!unplacedSlots_.empty()) changes_.isPending.store(true);
  if (batch.bytes.capacity() <= kSegmentBytes) spareBytes_ = std::move(batch.bytes);
  return !batch.changes.empty();
}

// One leaf that keeps its size and shift needs one copy, and leaves no garbage.
bool DeviceTable::canRewriteInPlace(const Batch& batch) const {
  if (batch.changes.size() != 1 || batch.leaves.size() != 1) return false;
  const Batch::Change& change = batch.changes.front();
  return change.sizeBytes == change.oldSizeBytes &&
         abi::shiftOf(links_[change.slot]) == batch.leaves.front().shift;
}

std::vector<uint32_t> DeviceTable::takeDirtySlots(Readers readers) {
  std::vector<uint32_t> slots;
  if (readers.any()) {
    changes_.givenUp.forEach(
        [&](abi::AddressRange range) { changes_.touch(formers_.add(range, readers.newest)); });
  }
  changes_.givenUp.clear();
  formers_.expire(readers.oldest, [&](abi::AddressRange range) { changes_.touch(range); });
  if (!readers.any()) {
    slots.assign(unplacedSlots_.begin(), unplacedSlots_.end());
    unplacedSlots_.clear();
    if (garbageBytes_ > std::max(liveBytes_ / 2, kSegmentBytes / 2)) {
      for (auto& [slot, chain] : chains_) {
        chain.sizeBytes = 0;
        slots.push_back(slot);
      }
      segment_ = cursorBytes_ = liveBytes_ = garbageBytes_ = 0;
    }
  }
  const auto takeChunks = [&](abi::AddressRange dirty) {
    for (uint64_t chunk = dirty.begin; chunk < dirty.end; ++chunk) {
      const auto slot = static_cast<uint32_t>(chunk % abi::kDirectorySlots);
      std::vector<uint64_t>& chunks = chains_[slot].chunks;
      if (std::ranges::find(chunks, chunk) == chunks.end()) chunks.push_back(chunk);
      slots.push_back(slot);
    }
  };
  if (!changes_.otherDirtyChunks.empty()) entries_.clear();
  for (const abi::AddressRange range : changes_.dirtyRanges) {
    entries_.refresh(range, view());
    // One large block may have come and gone many times.
    const abi::AddressRange chunks = chunksNear(range);
    if (chunks.end - chunks.begin > 2) {
      changes_.otherDirtyChunks.add(chunks);
    } else {
      takeChunks(chunks);
    }
  }
  changes_.otherDirtyChunks.forEach(takeChunks);
  changes_.otherDirtyChunks.clear();
  changes_.dirtyRanges.clear();
  std::ranges::sort(slots);
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
  return slots;
}

void DeviceTable::encode(uint32_t slot, Batch& batch) {
  Chain& chain = chains_[slot];
  Batch::Change change{
      .slot = slot, .firstLeaf = batch.leaves.size(), .offsetBytes = batch.bytes.size()};
  std::erase_if(chain.chunks, [&](uint64_t chunk) {
    entries_.get(chunk, view(), contents_.entries);
    completeLeaf(map_, formers_, chunk, contents_);
    if (contents_.empty()) return true;
    batch.leaves.push_back({batch.bytes.size(), contents_.shift});
    appendLeaf(chunk, contents_, batch.bytes);
    return false;
  });
  change.leafCount = batch.leaves.size() - change.firstLeaf;
  change.sizeBytes = batch.bytes.size() - change.offsetBytes;

  // Memory that is freed and allocated again often leaves a leaf as it was.
  std::optional<size_t> hash;
  if (batch.comparesLeaves) {
    hash = std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(batch.bytes.data()) + change.offsetBytes, change.sizeBytes});
  }
  const bool isUnchanged = change.sizeBytes == 0
                               ? links_.empty() || links_[slot] == 0
                               : change.sizeBytes == chain.sizeBytes && hash && hash == chain.hash;
  if (isUnchanged) {
    batch.bytes.resize(change.offsetBytes);
    batch.leaves.resize(change.firstLeaf);
  } else {
    liveBytes_ += change.sizeBytes - chain.sizeBytes;
    change.oldSizeBytes = chain.sizeBytes;
    chain.hash = hash;
    chain.sizeBytes = change.sizeBytes;
    batch.changes.push_back(change);
  }
  if (chain.chunks.empty()) chains_.erase(slot);
}

// Returns zero if there is no room. A new segment is made to hold `wantedBytes` if it can be.
uint64_t DeviceTable::reserve(uint64_t sizeBytes, uint64_t wantedBytes) {
  while (segment_ < segments_.size() && cursorBytes_ + sizeBytes > segments_[segment_].sizeBytes) {
    ++segment_;
    cursorBytes_ = 0;
  }
  if (segment_ == segments_.size()) {
    if (arenaBytes_ > 2 * liveBytes_ + kGarbageLimitBytes) return 0;
    const uint64_t segmentBytes = alignUp(wantedBytes, kSegmentBytes);
    const uint64_t address = device_.allocate(segmentBytes);
    if (address == 0) return 0;
    segments_.push_back({address, segmentBytes});
    arenaBytes_ += segmentBytes;
  }
  cursorBytes_ += sizeBytes;
  return segments_[segment_].address + cursorBytes_ - sizeBytes;
}

Status DeviceTable::uploadLeaves(Batch& batch) {
  cursorBytes_ = alignUp(cursorBytes_, kCacheLineBytes);
  uint64_t runAddress = 0;
  std::span<const std::byte> run;
  Status status = kSuccess;
  const auto flush = [&] {
    if (!run.empty() && status == kSuccess) status = device_.upload(runAddress, run);
    run = {};
  };

  bool hasRoom = true;
  for (const Batch::Change& change : batch.changes) {
    links_[change.slot] = 0;
    garbageBytes_ += change.oldSizeBytes;
    if (change.sizeBytes == 0) continue;
    const uint64_t address =
        hasRoom ? reserve(change.sizeBytes, batch.bytes.size() - change.offsetBytes) : 0;
    hasRoom = address != 0;
    if (!hasRoom) {
      if (unplacedSlots_.empty()) info("no room for the allocation table; some checks are weaker");
      unplacedSlots_.insert(change.slot);
      chains_[change.slot].sizeBytes = 0;
      liveBytes_ -= change.sizeBytes;
      garbageBytes_ = std::max(garbageBytes_, arenaBytes_ - std::min(arenaBytes_, liveBytes_));
      continue;
    }
    links_[change.slot] = batch.link(change, directory_, address);
    // Two segments may adjoin, but one copy cannot span them.
    if (address != runAddress + run.size() || address == segments_[segment_].address) flush();
    if (run.empty()) runAddress = address;
    run = {&batch.bytes[change.offsetBytes] - run.size(), run.size() + change.sizeBytes};
  }
  flush();
  return status;
}

Status DeviceTable::uploadSlots(const Batch& batch) {
  for (size_t i = 0; i < batch.changes.size();) {
    const uint32_t first = batch.changes[i].slot;
    uint32_t last = first;
    for (; i < batch.changes.size() && batch.changes[i].slot - last <= kSlotsPerCopyGap; ++i) {
      last = batch.changes[i].slot;
    }
    const Status status =
        device_.upload(directory_ + abi::kFirstSlotOffset + uint64_t{first} * sizeof(uint64_t),
                       std::as_bytes(std::span(links_).subspan(first, last - first + 1)));
    if (status != kSuccess) return status;
  }
  return kSuccess;
}

}  // namespace cudamem::core
