// Keeps one context's copy of the allocation table in step with the map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "backend/backend.h"
#include "core/memory/allocation_map.h"
#include "core/memory/chunk_entries.h"
#include "core/memory/leaf.h"

namespace cudamem::core {

// The launches that may be reading a table have numbers in this range, ends included.
struct Readers {
  uint64_t oldest = ~uint64_t{0};
  uint64_t newest = 0;

  [[nodiscard]] bool any() const { return oldest <= newest; }
};

// Not thread-safe, but kernels may read the table while it changes: a leaf is never written over
// until there has been a moment without readers.
class DeviceTable {
 public:
  // `directory` is kDirectoryBytes of zeroed device memory. `mapMutex` guards the map, and is never
  // held during a copy.
  DeviceTable(Device& device, uint64_t directory, AllocationMap& map, std::mutex& mapMutex);
  ~DeviceTable();
  DeviceTable(const DeviceTable&) = delete;
  DeviceTable& operator=(const DeviceTable&) = delete;

  // Starts to upload what has changed, and returns whether there was anything. A chunk that there
  // is no memory for is left unknown, which draws no false report, and is tried again later.
  bool update(Readers readers);
  [[nodiscard]] bool hasChanges(Readers readers) const;
  // Whether a launch with this number, or an earlier one, sees memory that later ones do not.
  [[nodiscard]] bool hasFormerBlocksFor(uint64_t launch) const {
    return !formers_.empty() && formers_.latest() >= launch;
  }
  void setUnreachable(std::vector<ContextId> contexts);

  // Only while this is set does the table keep memory that is given up.
  void setMayHaveReaders(bool mayHave) { changes_.hasReaders.store(mayHave); }

  [[nodiscard]] uint64_t arenaBytes() const { return arenaBytes_; }

 private:
  // The chunks that share a directory slot, whose leaves are written together.
  struct Chain {
    std::vector<uint64_t> chunks;
    std::optional<size_t> hash;
    uint64_t sizeBytes = 0;  // Zero while it has no leaves on the device.
  };
  struct Batch;
  struct Segment {
    uint64_t address;
    uint64_t sizeBytes;
  };

  [[nodiscard]] AllocationMap::View view() const { return {true, unreachable_}; }
  std::vector<uint32_t> takeDirtySlots(Readers readers);
  void encode(uint32_t slot, Batch& batch);
  uint64_t reserve(uint64_t sizeBytes, uint64_t wantedBytes);
  bool canRewriteInPlace(const Batch& batch) const;
  Status uploadLeaves(Batch& batch);
  Status uploadSlots(const Batch& batch);

  Device& device_;
  const uint64_t directory_;
  AllocationMap& map_;
  std::mutex& mapMutex_;
  TableChanges changes_;
  FormerBlocks formers_;
  std::vector<ContextId> unreachable_;

  std::vector<uint64_t> links_;  // What the directory holds.
  std::unordered_map<uint32_t, Chain> chains_;
  std::set<uint32_t> unplacedSlots_;
  ChunkEntries entries_{map_};
  LeafContents contents_;
  std::vector<std::byte> spareBytes_;  // The last batch's, whose pages are mapped already.

  std::vector<Segment> segments_;
  size_t segment_ = 0;  // Leaves go to this one, from cursorBytes_ on.
  uint64_t cursorBytes_ = 0;
  uint64_t arenaBytes_ = 0;
  uint64_t liveBytes_ = 0;
  uint64_t garbageBytes_ = 0;
};

}  // namespace cudamem::core
