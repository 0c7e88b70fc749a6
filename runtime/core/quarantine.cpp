#include "core/quarantine.h"

#include <algorithm>

namespace cudamem::core {

bool Quarantine::admit(const Held& block, CanGo canGo, std::vector<Held>& released) {
  if (block.costBytes > limitBytes_) return false;
  const std::lock_guard lock(mutex_);
  while (heldBytes_ + block.costBytes > limitBytes_) {
    if (!canGo(held_.front())) return false;
    released.push_back(remove(held_.begin()));
  }
  alike_[block.likeness].push_back(held_.insert(held_.end(), block));
  heldBytes_ += block.costBytes;
  return true;
}

std::optional<Quarantine::Held> Quarantine::recycle(const Likeness& likeness) {
  if (!recycles_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = alike_.find(likeness);
  if (found == alike_.end() || found->second.size() < kBlocksPerLoop) return std::nullopt;
  return remove(found->second.front());
}

std::vector<Quarantine::Held> Quarantine::drain(CanGo canGo) {
  std::vector<Held> released;
  const std::lock_guard lock(mutex_);
  for (auto next = held_.begin(); next != held_.end();) {
    const Position position = next++;
    if (canGo(*position)) released.push_back(remove(position));
  }
  return released;
}

Quarantine::Held Quarantine::remove(Position position) {
  const Held block = *position;
  const auto group = alike_.find(block.likeness);
  group->second.erase(std::ranges::find(group->second, position));
  if (group->second.empty()) alike_.erase(group);
  held_.erase(position);
  heldBytes_ -= block.costBytes;
  return block;
}

uint64_t Quarantine::heldBytes() const {
  const std::lock_guard lock(mutex_);
  return heldBytes_;
}

}  // namespace cudamem::core
