// Follows the memory that graphs allocate: it is live from a launch until something frees it.
#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <vector>

#include "core/memory/address_space.h"

namespace cudamem::core {

// Thread-safe. One graph's nodes may share addresses, and the table cannot tell when each has its
// turn, so those that overlap are one block. If launches can go unseen, all of this memory stays
// live.
class GraphMemory {
 public:
  explicit GraphMemory(AddressSpace& memory) : memory_(memory) {}

  // What each launch of one graph does.
  struct Plan {
    std::vector<abi::AddressRange> blocks;
    std::vector<uint64_t> survivors;   // The allocations that it leaves for others to free.
    std::vector<uint64_t> otherFrees;  // Of other graphs' allocations.
  };

  static Plan planFor(const GraphMemoryUse& use);

  void beforeLaunch(const Plan& plan, uint64_t launchesSoFar);
  void afterLaunch(const Plan& plan, StackId launched);
  // After a call outside any capture has freed it.
  void freed(uint64_t address, StackId stack);

 private:
  void releaseIfUnused(uint64_t address, StackId stack);

  AddressSpace& memory_;
  std::mutex mutex_;
  std::set<uint64_t> alive_;
};

}  // namespace cudamem::core
