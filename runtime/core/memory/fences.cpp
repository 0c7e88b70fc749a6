#include "core/memory/fences.h"

namespace cudamem::core {

bool Fences::covers(abi::AddressRange range) const {
  const auto above = ends_.upper_bound(range.begin);
  return above != ends_.begin() && range.end <= std::prev(above)->second;
}

void Fences::protect(const Block& block, StackId freed) {
  const std::lock_guard lock(mutex_);
  // Small blocks share their pages, and with them a fence.
  if (!covers(block.extent())) {
    const std::optional<abi::AddressRange> fence = backend_.reserveAddresses(block.extent());
    if (!fence) return;
    ends_[fence->begin] = fence->end;
    byAge_.push_back(fence->begin);
    totalBytes_ += fence->end - fence->begin;
  }
  memory_.keepAsReleased(block, freed);
  while (byAge_.size() > kMostFences || (totalBytes_ > kMostBytes && byAge_.size() > 1)) {
    dropOldest();
  }
}

void Fences::dropOldest() {
  const auto oldest = ends_.extract(byAge_.front());
  byAge_.pop_front();
  const abi::AddressRange fence{oldest.key(), oldest.mapped()};
  totalBytes_ -= fence.end - fence.begin;
  memory_.with([&](AllocationMap& map) { map.erase(fence); });
  backend_.releaseAddresses(fence);
}

bool Fences::clear() {
  const std::lock_guard lock(mutex_);
  const bool hadAny = !byAge_.empty();
  while (!byAge_.empty()) dropOldest();
  return hadAny;
}

}  // namespace cudamem::core
