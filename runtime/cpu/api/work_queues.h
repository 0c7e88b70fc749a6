// Runs each stream's work in order, on a worker, while the host goes on.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

namespace cudamem::cpu {

using Work = std::function<void()>;

class Queue;

// The moment at which a queue has done this many items.
struct Marker {
  std::shared_ptr<Queue> queue;
  uint64_t position = 0;
};
using Markers = std::vector<Marker>;

class Queue {
 public:
  // The legacy queue and the blocking ones wait for each other.
  enum class Kind : uint8_t { Legacy, Blocking, NonBlocking };

  explicit Queue(Kind queueKind) : kind(queueKind) {}

  const Kind kind;

 private:
  friend class WorkQueues;

  struct Item {
    Work work;
    Markers after;
  };

  std::deque<Item> items_;
  uint64_t added_ = 0;
  uint64_t done_ = 0;
};

// Thread-safe. Once the machine has a fault, work is dropped instead of run.
class WorkQueues {
 public:
  // `work` may be empty.
  Marker add(const std::shared_ptr<Queue>& queue, Work work, Markers after = {});

  // What is unfinished in the queue, and in those that it would wait for; in all for a null one.
  Markers pending(const Queue* queue);

  // False if the time runs out first.
  bool wait(const Markers& markers, std::optional<std::chrono::milliseconds> limit = {});

 private:
  Markers pendingLocked(const Queue* queue) const;
  static bool areReached(const Markers& markers);
  void drain(const std::shared_ptr<Queue>& queue);

  std::mutex mutex_;
  std::condition_variable progressed_;
  std::set<std::shared_ptr<Queue>> busy_;
};

}  // namespace cudamem::cpu
