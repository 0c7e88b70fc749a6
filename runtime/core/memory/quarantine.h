// Freed memory that is held back from reuse, so that a stale pointer still finds it freed.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "core/streams/stream_order.h"
#include "support/function_ref.h"

namespace cudamem::core {

// Thread-safe, first in and first out. It only keeps the books; the caller frees what comes out.
class Quarantine {
 public:
  struct Held {
    uint64_t base = 0;
    uint64_t serial = 0;
    uint64_t costBytes = 0;
    StreamPoint freedAt;  // For a stream-ordered free.
  };
  using CanGo = FunctionRef<bool(const Held&)>;

  explicit Quarantine(uint64_t limitBytes) : limitBytes_(limitBytes) {}

  [[nodiscard]] bool couldHold(uint64_t costBytes) const { return costBytes <= limitBytes_; }
  // Holds such a block, and moves the oldest to `released` to make room. Returns false, and does
  // not hold it, if the oldest cannot go yet.
  bool admit(const Held& block, CanGo canGo, std::vector<Held>& released);
  // Takes out all that can go.
  std::vector<Held> drain(CanGo canGo);

  [[nodiscard]] uint64_t heldBytes() const;

 private:
  const uint64_t limitBytes_;
  mutable std::mutex mutex_;
  std::deque<Held> held_;  // Oldest first.
  uint64_t heldBytes_ = 0;
};

}  // namespace cudamem::core
