#include "core/memory/former_blocks.h"

#include <algorithm>

namespace cudamem::core {

FormerBlocks::Blocks::const_iterator FormerBlocks::firstEndingAfter(uint64_t address) const {
  const auto above = blocks_.upper_bound(address);
  return above != blocks_.begin() && std::prev(above)->second.end > address ? std::prev(above)
                                                                            : above;
}

abi::AddressRange FormerBlocks::add(abi::AddressRange range, uint64_t lastLaunch) {
  auto next = firstEndingAfter(range.begin);
  while (next != blocks_.end() && next->first < range.end) {
    range = {std::min(range.begin, next->first), std::max(range.end, next->second.end)};
    byLaunch_.erase({next->second.lastLaunch, next->first});
    next = blocks_.erase(next);
  }
  blocks_.emplace_hint(next, range.begin, Former{range.end, lastLaunch});
  byLaunch_.emplace(lastLaunch, range.begin);
  return range;
}

void FormerBlocks::expire(uint64_t oldestLaunch, FunctionRef<void(abi::AddressRange)> dropped) {
  while (!empty() && earliest() < oldestLaunch) {
    const auto former = blocks_.extract(byLaunch_.extract(byLaunch_.begin()).value().second);
    dropped({former.key(), former.mapped().end});
  }
}

void FormerBlocks::forEachIn(abi::AddressRange window,
                             FunctionRef<void(abi::AddressRange, uint64_t)> visit) const {
  for (auto it = firstEndingAfter(window.begin); it != blocks_.end() && it->first < window.end;
       ++it) {
    visit({it->first, it->second.end}, it->second.lastLaunch);
  }
}

}  // namespace cudamem::core
