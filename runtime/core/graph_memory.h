// Follows the memory that graphs allocate: it is live from a launch until something frees it.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "core/address_space.h"
#include "core/launch_log.h"

namespace cudamem::core {

// Thread-safe. One graph's nodes may share addresses, and we cannot tell when each has its turn, so
// those that overlap are one block. If launches can go unseen, all of this memory stays live.
class GraphMemory {
 public:
  GraphMemory(Backend& backend, AddressSpace& memory, const LaunchLog& launches)
      : backend_(backend), memory_(memory), launches_(launches) {}

  // After `exec` was instantiated or updated from `graph`.
  void define(const void* exec, const void* graph);
  void beforeLaunch(const void* exec);
  void afterLaunch(const void* exec, StackId launched);
  // After a call outside any capture has freed it.
  void freed(uint64_t address, StackId stack);

 private:
  struct Plan {
    std::vector<abi::AddressRange> blocks;
    std::vector<uint64_t> survivors;   // The allocations that it leaves for others to free.
    std::vector<uint64_t> otherFrees;  // Of other graphs' allocations.
  };

  void releaseIfUnused(uint64_t address, StackId stack);

  Backend& backend_;
  AddressSpace& memory_;
  const LaunchLog& launches_;
  std::mutex mutex_;
  std::map<const void*, Plan> plans_;  // Of the graphs that allocate or free.
  std::set<uint64_t> alive_;
};

}  // namespace cudamem::core
