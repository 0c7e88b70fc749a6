// Freed memory that is held back from reuse, so that a stale pointer still finds it freed.
#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/backend.h"
#include "core/call_stack.h"
#include "core/function_ref.h"
#include "core/stream_order.h"

namespace cudamem::core {

// Thread-safe, first in and first out. It only keeps the books; the caller frees what comes out.
//
// A loop that allocates and frees the same size at the same place would push everything else out,
// and make the driver and the device's table work hard. Such a loop takes turns among a few blocks
// of its own instead. All but one are freed at any time, so its stale pointers are still caught.
class Quarantine {
 public:
  static constexpr size_t kBlocksPerLoop = 32;

  // Blocks that are equal in this can stand in for each other.
  struct Likeness {
    StackId allocated = 0;
    uint64_t sizeBytes = 0;
    uint64_t stream = 0;  // In which stream-ordered memory is freed, or wanted.
    MemoryKind kind = MemoryKind::Device;

    auto operator<=>(const Likeness&) const = default;
  };

  struct Held {
    uint64_t base = 0;
    uint64_t serial = 0;
    uint64_t costBytes = 0;
    Likeness likeness;
    StreamPoint freedAt;  // For a stream-ordered free.
  };
  using CanGo = FunctionRef<bool(const Held&)>;

  explicit Quarantine(uint64_t limitBytes) : limitBytes_(limitBytes) {}

  // Holds a block, and moves the oldest to `released` to make room. Returns false, and does not
  // hold it, if it is too large or the oldest cannot go yet.
  bool admit(const Held& block, CanGo canGo, std::vector<Held>& released);
  // Takes out the oldest such block, if kBlocksPerLoop are held.
  std::optional<Held> recycle(const Likeness& likeness);
  void stopRecycling() { recycles_ = false; }
  // Takes out all that can go.
  std::vector<Held> drain(CanGo canGo);

  [[nodiscard]] uint64_t heldBytes() const;

 private:
  using Position = std::list<Held>::iterator;

  Held remove(Position position);

  const uint64_t limitBytes_;
  std::atomic<bool> recycles_ = true;
  mutable std::mutex mutex_;
  std::list<Held> held_;                           // Oldest first,
  std::map<Likeness, std::list<Position>> alike_;  // as is each of these.
  uint64_t heldBytes_ = 0;
};

}  // namespace cudamem::core
