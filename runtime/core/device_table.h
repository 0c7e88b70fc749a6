// Keeps one context's copy of the allocation table in step with the map.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "core/allocation_map.h"
#include "core/backend.h"

namespace cudamem::core {

enum class Readers : uint8_t { None, MayBeInFlight };

// Not thread-safe, but kernels may read the table while it changes: a leaf is never written over
// until there has been a moment without readers.
class DeviceTable {
 public:
  // `directory` is zeroed device memory. `mapMutex` guards the map, and is never held during a
  // copy.
  DeviceTable(Device& device, uint64_t directory, AllocationMap& map, std::mutex& mapMutex);
  ~DeviceTable();
  DeviceTable(const DeviceTable&) = delete;
  DeviceTable& operator=(const DeviceTable&) = delete;

  // Uploads what has changed, and waits for it. A chunk that there is no memory for is left
  // unknown, which draws no false report, and is tried again later.
  Status update(Readers readers);

  // These two are thread-safe.
  [[nodiscard]] bool hasChanges() const { return changes_.isPending.load(); }
  void setReaders(Readers readers) { changes_.hasReaders.store(readers != Readers::None); }

  [[nodiscard]] uint64_t arenaBytes() const { return arenaBytes_; }

 private:
  // The chunks that share a directory slot, whose leaves are written together.
  struct Chain {
    std::vector<uint64_t> chunks;
    size_t hash = 0;
    uint64_t sizeBytes = 0;  // Zero while it has no leaves on the device.
  };
  struct Batch;
  struct Segment {
    uint64_t address;
    uint64_t sizeBytes;
  };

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

  std::vector<uint64_t> links_;  // What the directory holds.
  std::unordered_map<uint32_t, Chain> chains_;
  std::set<uint32_t> unplacedSlots_;
  std::vector<abi::Entry> entries_;

  std::vector<Segment> segments_;
  size_t segment_ = 0;  // Leaves go to this one, from cursorBytes_ on.
  uint64_t cursorBytes_ = 0;
  uint64_t arenaBytes_ = 0;
  uint64_t liveBytes_ = 0;
  uint64_t garbageBytes_ = 0;
};

}  // namespace cudamem::core
