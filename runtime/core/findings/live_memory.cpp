#include "core/findings/live_memory.h"

#include <algorithm>
#include <map>

#include "support/format.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

constexpr size_t kListedPlaces = 5;

struct Holding {
  Block first;
  uint64_t blocks = 0;
  uint64_t totalBytes = 0;
};

// Largest first.
std::vector<Holding> holdings(AddressSpace& memory, FunctionRef<bool(const Block&)> counts,
                              const std::vector<Block>& others = {}) {
  std::map<StackId, Holding> byPlace;
  const auto add = [&](const Block& block) {
    if (block.isFreed || !counts(block)) return;
    Holding& holding = byPlace[block.allocated];
    if (holding.blocks++ == 0 || block.serial < holding.first.serial) holding.first = block;
    holding.totalBytes += block.sizeBytes;
  };
  memory.with([&](AllocationMap& map) { map.forEach(add); });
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

void reportLeaks(AddressSpace& memory, Findings& findings) {
  const auto isLeak = [](const Block& block) {
    return block.source == Source::Intercepted && isAllocation(block.kind);
  };
  for (const Holding& holding : holdings(memory, isLeak, memory.neverFreedBeforeContext())) {
    const AllocationInfo allocation = findings.describe(holding.first);
    if (std::ranges::all_of(allocation.allocated, &Frame::isSystem)) continue;
    findings.report(
        {.kind = Kind::Leak,
         .stack = allocation.allocated,
         .sizeBytes = holding.totalBytes,
         .count = holding.blocks,
         .allocation = allocation,
         .message = fmt::format("{} by {} never freed", amountOf(holding), allocation.api)});
  }
}

std::vector<std::string> explainOutOfMemory(AddressSpace& memory, Findings& findings,
                                            uint64_t askedBytes) {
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
  std::vector<Holding> largest = holdings(memory, isOnDevice);
  largest.resize(std::min(largest.size(), kListedPlaces));
  for (const Holding& holding : largest) {
    notes.push_back(fmt::format("still allocated: {} from {}", amountOf(holding),
                                findings.placeOf(holding.first.allocated)));
  }
  return notes;
}

}  // namespace cudamem::core
