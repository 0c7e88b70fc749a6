// All the memory of the emulated device.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <shared_mutex>

#include "backend/backend.h"
#include "cpu/machine/arena.h"

namespace cudamem::cpu {

// A block's shared memory is one window. CUDA keeps the start of it for cooperative groups. Static
// variables follow, and then, at the same offset for every kernel, the dynamic part.
inline constexpr uint64_t kSharedWindowBytes = 384 << 10;
inline constexpr uint32_t kReservedSharedBytes = 1024;
inline constexpr uint32_t kDynamicSharedOffset = 128 << 10;

// Each kind of memory has a range of addresses to itself, apart from the host's. Thread-safe.
class Memory {
 public:
  Memory();

  // The program's allocations and variables, packed at 512 bytes as by CUDA. Zero if out of memory.
  uint64_t allocate(uint64_t sizeBytes, core::MemoryKind kind, const void* pool = nullptr);
  // False if the range overlaps one that is known.
  bool registerHost(uint64_t address, uint64_t sizeBytes);
  // Undoes either. Ignores an address at which nothing starts.
  void release(uint64_t address);
  // All but the variables and the memory of pools, as at a reset.
  void releaseAll();
  [[nodiscard]] std::optional<core::PointerInfo> find(uint64_t address) const;

  [[nodiscard]] uint64_t totalBytes() const { return totalBytes_; }
  [[nodiscard]] uint64_t freeBytes() const;
  [[nodiscard]] uint64_t bytesInPool(const void* pool) const;
  // Whether device code can touch these bytes without harm to the host.
  [[nodiscard]] bool isReachable(uint64_t address, uint64_t sizeBytes) const;

  // Device-side malloc takes its heap from here too.
  RangeAllocator& global() { return global_; }
  RangeAllocator& local() { return local_; }
  // Below 2 GiB, since device code passes shared addresses around in 32 bits.
  RangeAllocator& shared() { return shared_; }

 private:
  const uint64_t totalBytes_;
  RangeAllocator global_;
  RangeAllocator local_;
  RangeAllocator shared_;

  mutable std::shared_mutex mutex_;
  std::map<uint64_t, core::PointerInfo> blocks_;
  uint64_t usedBytes_ = 0;
  uint64_t lastBufferId_ = 0;
};

}  // namespace cudamem::cpu
