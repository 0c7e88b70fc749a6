#include "core/memory/pool_quarantine.h"

namespace cudamem::core {
namespace {

// Each is an entry in the device's table, and splinters its pool.
constexpr size_t kMostBlocks = 4096;

}  // namespace

void PoolQuarantine::hold(const void* pool, uint64_t token, uint64_t sizeBytes) {
  const std::lock_guard lock(mutex_);
  if (byToken_.contains(token)) return;
  while (!held_.empty() && (heldBytes_ + sizeBytes > limitBytes_ || held_.size() == kMostBlocks))
    makeDue(held_.begin());
  byToken_[token] = held_.insert(held_.end(), {pool, token, sizeBytes});
  heldBytes_ += sizeBytes;
}

bool PoolQuarantine::holds(uint64_t token) const {
  const std::lock_guard lock(mutex_);
  return byToken_.contains(token);
}

void PoolQuarantine::drop(uint64_t token) {
  const std::lock_guard lock(mutex_);
  if (const auto found = byToken_.find(token); found != byToken_.end()) makeDue(found->second);
}

std::optional<uint64_t> PoolQuarantine::take(const void* pool, Need need) {
  const std::lock_guard lock(mutex_);
  if (need == Need::All && !due_.contains(pool)) {
    for (auto it = held_.begin(); it != held_.end();)
      it = it->pool == pool ? makeDue(it) : std::next(it);
  }
  const auto due = due_.find(pool);
  if (due == due_.end()) return std::nullopt;
  const uint64_t token = due->second.front();
  due->second.pop_front();
  if (due->second.empty()) due_.erase(due);
  return token;
}

PoolQuarantine::Queue::iterator PoolQuarantine::makeDue(Queue::iterator position) {
  if (position->pool != nullptr) due_[position->pool].push_back(position->token);
  heldBytes_ -= position->sizeBytes;
  byToken_.erase(position->token);
  return held_.erase(position);
}

}  // namespace cudamem::core
