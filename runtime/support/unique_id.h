#pragma once

#include <atomic>
#include <cstdint>

namespace cudamem::core {

// Never zero and never the same twice. Tags what a thread caches, so that it cannot go stale.
inline uint64_t uniqueId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace cudamem::core
