// Device memory that is set aside for when the program has taken all the rest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "support/align.h"

namespace cudamem::cuda {

// One block, handed out piece by piece.
class SpareMemory {
 public:
  void fill(uint64_t base, uint64_t sizeBytes) {
    const std::lock_guard lock(mutex_);
    next_ = base;
    leftBytes_ = base != 0 ? sizeBytes : 0;
  }

  // Zero if too little is left.
  uint64_t take(uint64_t sizeBytes) {
    constexpr uint64_t kAlignment = 256;
    const std::lock_guard lock(mutex_);
    if (sizeBytes > leftBytes_) return 0;
    const uint64_t takenBytes = std::min(core::alignUp(sizeBytes, kAlignment), leftBytes_);
    leftBytes_ -= takenBytes;
    return std::exchange(next_, next_ + takenBytes);
  }

 private:
  std::mutex mutex_;
  uint64_t next_ = 0;
  uint64_t leftBytes_ = 0;
};

}  // namespace cudamem::cuda
