#include "core/memory/quarantine.h"

namespace cudamem::core {

bool Quarantine::admit(const Held& block, CanGo canGo, std::vector<Held>& released) {
  const std::lock_guard lock(mutex_);
  while (heldBytes_ + block.costBytes > limitBytes_) {
    if (!canGo(held_.front())) return false;
    heldBytes_ -= released.emplace_back(held_.front()).costBytes;
    held_.pop_front();
  }
  held_.push_back(block);
  heldBytes_ += block.costBytes;
  return true;
}

std::vector<Quarantine::Held> Quarantine::drain(CanGo canGo) {
  std::vector<Held> released;
  const std::lock_guard lock(mutex_);
  std::erase_if(held_, [&](const Held& block) {
    if (!canGo(block)) return false;
    heldBytes_ -= released.emplace_back(block).costBytes;
    return true;
  });
  return released;
}

uint64_t Quarantine::heldBytes() const {
  const std::lock_guard lock(mutex_);
  return heldBytes_;
}

}  // namespace cudamem::core
