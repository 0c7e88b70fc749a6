#include "core/memory/graph_memory.h"

#include <map>

#include "support/range_set.h"

namespace cudamem::core {

GraphMemory::Plan GraphMemory::planFor(const GraphMemoryUse& use) {
  RangeSet blocks;
  std::map<uint64_t, int> balance;
  for (const auto& [allocation, node] : use.allocations) {
    blocks.add(allocation);
    ++balance[allocation.begin];
  }
  for (const GraphMemoryUse::Node& free : use.frees) --balance[free.range.begin];

  Plan plan;
  blocks.forEach([&](abi::AddressRange block) { plan.blocks.push_back(block); });
  for (const auto& [address, count] : balance) {
    if (count != 0) (count > 0 ? plan.survivors : plan.otherFrees).push_back(address);
  }
  return plan;
}

void GraphMemory::beforeLaunch(const Plan& plan, uint64_t launchesSoFar) {
  if (plan.blocks.empty() || !memory_.isObserved()) return;
  const std::lock_guard lock(mutex_);
  alive_.insert(plan.survivors.begin(), plan.survivors.end());
  memory_.with([&](AllocationMap& map) {
    for (const abi::AddressRange range : plan.blocks) {
      Block block{.base = range.begin,
                  .sizeBytes = range.end - range.begin,
                  .launchesThen = launchesSoFar,
                  .api = "a graph's node",
                  .kind = MemoryKind::Graph,
                  .source = Source::Observed};
      if (const Block* known = map.find(range.begin); known && known->kind == block.kind) {
        block.api = known->api;
        block.allocated = known->allocated;
      }
      map.insert(std::move(block));
    }
  });
}

void GraphMemory::afterLaunch(const Plan& plan, StackId launched) {
  const std::lock_guard lock(mutex_);
  for (const uint64_t address : plan.otherFrees) {
    if (alive_.erase(address) != 0) releaseIfUnused(address, launched);
  }
  for (const abi::AddressRange block : plan.blocks) releaseIfUnused(block.begin, launched);
}

void GraphMemory::freed(uint64_t address, StackId stack) {
  const std::lock_guard lock(mutex_);
  if (alive_.erase(address) != 0) releaseIfUnused(address, stack);
}

void GraphMemory::releaseIfUnused(uint64_t address, StackId stack) {
  const std::optional<Block> block = memory_.find(address);
  if (!block || block->kind != MemoryKind::Graph || block->isFreed || !memory_.isObserved()) return;
  const auto user = alive_.lower_bound(block->base);
  if (user == alive_.end() || *user >= block->end()) memory_.keepAsReleased(*block, stack);
}

}  // namespace cudamem::core
