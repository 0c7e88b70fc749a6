// What the host knows of how far each stream has got. It errs towards "still running".
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "core/backend.h"

namespace cudamem::core {

// Numbers operations in the order in which CUDA accepted them, over all streams.
using Tick = uint64_t;

struct StreamPoint {
  ContextId context = 0;
  uint64_t stream = 0;  // StreamInfo::id
  Tick tick = 0;
};

enum class Work : uint8_t { Other, Kernel, TableReader };

// Thread-safe. To note a wait, read now() before it and pass that as `asOf` after it.
class StreamOrder {
 public:
  [[nodiscard]] Tick now() const { return ticks_.load(std::memory_order_acquire); }

  // Call it once CUDA has accepted the operation.
  StreamPoint enqueue(ContextId context, const StreamInfo& stream, Work work);
  void recordEvent(const void* event, ContextId context, const StreamInfo& stream);
  void forgetEvent(const void* event);
  void waitForEvent(ContextId context, const StreamInfo& stream, const void* event);
  // Something that we cannot follow may have ordered all later work after all so far.
  void assumeOrdered() { raiseMayPrecedeAll(now()); }

  void streamFinished(uint64_t stream, Tick asOf);
  // An operation in the legacy stream finished, and with it all in the streams that it waits for.
  void blockingStreamsFinished(ContextId context, Tick asOf);
  void eventFinished(const void* event, Tick asOf);
  void contextFinished(ContextId context, Tick asOf);

  [[nodiscard]] bool isFinished(const StreamPoint& point) const;
  // Whether such work may be in flight. Every table reader is a kernel.
  [[nodiscard]] bool mayBeRunning(ContextId context, Work work) const;
  [[nodiscard]] bool isLastInStream(const StreamPoint& point) const;

  // These two err towards "ordered", and leave out what the legacy stream implies.
  [[nodiscard]] bool mayPrecede(const StreamPoint& point, uint64_t stream) const;
  [[nodiscard]] bool hasUnorderedKernels(uint64_t stream) const;

 private:
  // A stream is listed only while it has unfinished work.
  struct Stream {
    ContextId context = 0;
    bool isBlocking = false;
    Tick finished = 0;
    Tick last = 0;
    Tick lastKernel = 0;
    Tick lastReader = 0;
    Tick waitedUpTo = 0;  // It may have waited for anything this early, in any stream.
  };
  struct Event {
    StreamPoint point;
    Tick waitedUpTo = 0;
  };

  [[nodiscard]] Tick orderedUpTo(uint64_t stream) const;
  void raiseMayPrecedeAll(Tick tick);

  StreamPoint enqueueLocked(ContextId context, const StreamInfo& stream, Work work);
  void finishLocked(uint64_t stream, Tick asOf);
  template <class Predicate>
  void finishIf(Tick asOf, Predicate matches);

  mutable std::mutex mutex_;
  std::atomic<Tick> ticks_ = 0;
  std::unordered_map<uint64_t, Stream> streams_;
  std::unordered_map<const void*, Event> events_;
  std::atomic<Tick> mayPrecedeAll_ = 0;
};

}  // namespace cudamem::core
