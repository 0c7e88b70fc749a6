#include "core/live_memory.h"

#include <algorithm>
#include <map>

#include "core/format.h"
#include "core/text.h"

namespace cudamem::core {
namespace {

constexpr size_t kListedPlaces = 5;

struct Holding {
  Block first;
  uint64_t blocks = 0;
  uint64_t totalBytes = 0;
};

// Largest first.
std::vector<Holding> holdings(Process& process, FunctionRef<bool(const Block&)> counts,
                              const std::vector<Block>& others = {}) {
  std::map<StackId, Holding> byPlace;
  const auto add = [&](const Block& block) {
    if (block.isFreed || !counts(block)) return;
    Holding& holding = byPlace[block.allocated];
    if (holding.blocks++ == 0 || block.serial < holding.first.serial) holding.first = block;
    holding.totalBytes += block.sizeBytes;
  };
  process.memory.with([&](AllocationMap& map) { map.forEach(add); });
  std::ranges::for_each(others, add);
  std::vector<Holding> sorted;
  sorted.reserve(byPlace.size());
  for (const auto& [stack, holding] : byPlace) sorted.push_back(holding);
  std::ranges::sort(sorted, {}, [](const Holding& each) {
    return std::pair(~each.totalBytes, each.first.serial);
  });
  return sorted;
}

std::string amountOf(const Holding& holding) {
  return counted(holding.totalBytes, "byte") + " in " + counted(holding.blocks, "allocation");
}

}  // namespace

void reportLeaks(Process& process) {
  const auto isLeak = [](const Block& block) {
    return block.source == Source::Intercepted && isAllocation(block.kind);
  };
  for (const Holding& holding :
       holdings(process, isLeak, process.memory.neverFreedBeforeContext())) {
    const AllocationInfo allocation = process.describe(holding.first);
    if (std::ranges::all_of(allocation.allocated, &Frame::isSystem)) continue;
    process.report(
        {.kind = Kind::Leak,
         .stack = allocation.allocated,
         .sizeBytes = holding.totalBytes,
         .count = holding.blocks,
         .allocation = allocation,
         .message = fmt::format("{} by {} never freed", amountOf(holding), allocation.api)});
  }
}

std::vector<std::string> explainOutOfMemory(Process& process, uint64_t askedBytes) {
  std::vector<std::string> notes;
  if (const auto asSigned = static_cast<int64_t>(askedBytes); asSigned < 0) {
    notes.push_back(
        fmt::format("it asked for {} bytes, which is {} as a signed number", askedBytes, asSigned));
  } else if (askedBytes != 0) {
    notes.push_back("it asked for " + counted(askedBytes, "byte"));
  }
  const auto isOnDevice = [](const Block& block) {
    return block.kind == MemoryKind::Mapping ||
           (isAllocation(block.kind) && block.kind != MemoryKind::Pinned);
  };
  std::vector<Holding> largest = holdings(process, isOnDevice);
  largest.resize(std::min(largest.size(), kListedPlaces));
  for (const Holding& holding : largest) {
    notes.push_back(fmt::format("still allocated: {} from {}", amountOf(holding),
                                process.placeOf(holding.first.allocated)));
  }
  return notes;
}

}  // namespace cudamem::core
