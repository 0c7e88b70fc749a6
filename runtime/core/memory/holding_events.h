// Has a pool hold freed blocks back by its own means, if it can wait for another stream.
//
// The pool is told that a stream of ours uses the block. It records an event there, and reuses the
// block once that is done. We answer for the event: it is done when the block leaves the
// quarantine, or when the pool waits for it, as it does before it runs out of memory.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "backend/backend.h"
#include "core/memory/pool_quarantine.h"

namespace cudamem::core {

// Thread-safe. CUDA never hears of the calls that this answers.
class HoldingEvents {
 public:
  explicit HoldingEvents(PoolQuarantine& quarantine) : quarantine_(quarantine) {}

  // Before the pool is told. False if the block cannot be held.
  bool expect(StreamHandle ours, uint64_t sizeBytes);

  // Each gives nothing for an event of the program's.
  std::optional<Status> record(const void* event, StreamHandle stream);
  std::optional<Status> query(const void* event);
  std::optional<Status> wait(const void* event);
  void forget(const void* event);

 private:
  struct Expected {
    StreamHandle stream;
    uint64_t sizeBytes;
  };

  bool isOurs(const void* event);

  PoolQuarantine& quarantine_;
  std::atomic<bool> isUsed_ = false;
  std::mutex mutex_;
  std::deque<Expected> expected_;  // A pool may put off recording.
  uint64_t expectedBytes_ = 0;
  std::unordered_set<const void*> events_;
};

}  // namespace cudamem::core
