#include "core/memory/watched_addresses.h"

#include <algorithm>

#include "abi/table.h"

namespace cudamem::core {

void WatchedAddresses::add(uint64_t address) {
  Entry& entry = entries_[address];
  entry = {entry.watchers + 1, ++generation_};
}

void WatchedAddresses::remove(uint64_t address) {
  if (--entries_.at(address).watchers == 0) entries_.erase(address);
}

void WatchedAddresses::touch(abi::AddressRange range) {
  for (auto next = entries_.lower_bound(range.begin - std::min(range.begin, abi::kNearBytes));
       next != entries_.end() && next->first <= range.end + abi::kNearBytes; ++next) {
    next->second.changedAt = ++generation_;
  }
}

}  // namespace cudamem::core
