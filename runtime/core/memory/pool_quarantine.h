// Freed blocks that the program's pools hold back for us, all within one limit.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace cudamem::core {

// Thread-safe, first in and first out. A token is whatever its pool knows a block by.
class PoolQuarantine {
 public:
  explicit PoolQuarantine(uint64_t limitBytes) : limitBytes_(limitBytes) {}

  [[nodiscard]] bool couldHold(uint64_t sizeBytes) const { return sizeBytes <= limitBytes_; }
  // The oldest become due, to make room. A null pool asks with `holds`, and never calls `take`.
  void hold(const void* pool, uint64_t token, uint64_t sizeBytes);
  [[nodiscard]] bool holds(uint64_t token) const;
  void drop(uint64_t token);

  enum class Need : uint8_t { Due, All };
  // One of the pool's that it may use again.
  std::optional<uint64_t> take(const void* pool, Need need);

 private:
  struct Held {
    const void* pool;
    uint64_t token;
    uint64_t sizeBytes;
  };
  using Queue = std::list<Held>;

  Queue::iterator makeDue(Queue::iterator position);

  const uint64_t limitBytes_;
  mutable std::mutex mutex_;
  Queue held_;  // Oldest first.
  std::unordered_map<uint64_t, Queue::iterator> byToken_;
  std::map<const void*, std::deque<uint64_t>> due_;
  uint64_t heldBytes_ = 0;
};

}  // namespace cudamem::core
