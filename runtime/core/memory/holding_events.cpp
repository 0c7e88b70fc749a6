#include "core/memory/holding_events.h"

#include <algorithm>

#include "support/align.h"

namespace cudamem::core {

bool HoldingEvents::expect(StreamHandle ours, uint64_t sizeBytes) {
  const std::lock_guard lock(mutex_);
  if (!quarantine_.couldHold(expectedBytes_ + sizeBytes)) return false;
  isUsed_ = true;
  expected_.push_back({ours, sizeBytes});
  expectedBytes_ += sizeBytes;
  return true;
}

std::optional<Status> HoldingEvents::record(const void* event, StreamHandle stream) {
  if (!isUsed_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto block = std::ranges::find(expected_, stream, &Expected::stream);
  if (block == expected_.end()) {
    events_.erase(event);
    return std::nullopt;
  }
  events_.insert(event);
  quarantine_.hold(nullptr, addressOf(event), block->sizeBytes);
  expectedBytes_ -= block->sizeBytes;
  expected_.erase(block);
  return kSuccess;
}

bool HoldingEvents::isOurs(const void* event) {
  if (!isUsed_) return false;
  const std::lock_guard lock(mutex_);
  return events_.contains(event);
}

std::optional<Status> HoldingEvents::query(const void* event) {
  if (!isOurs(event)) return std::nullopt;
  return quarantine_.holds(addressOf(event)) ? kNotReady : kSuccess;
}

std::optional<Status> HoldingEvents::wait(const void* event) {
  if (!isOurs(event)) return std::nullopt;
  quarantine_.drop(addressOf(event));
  return kSuccess;
}

void HoldingEvents::forget(const void* event) {
  if (!wait(event)) return;
  const std::lock_guard lock(mutex_);
  events_.erase(event);
}

}  // namespace cudamem::core
