// What the host knows of how far each stream has got. It errs towards "still running".
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backend/backend.h"

namespace cudamem::core {

// Numbers operations in the order in which CUDA accepted them, over all streams.
using Tick = uint64_t;

struct StreamPoint {
  ContextId context = 0;
  uint64_t stream = 0;  // StreamInfo::id
  Tick tick = 0;
};

struct Work {
  bool isKernel = false;
  // It may wait for what no stream orders: a flag, a semaphore or the host.
  bool mayWait = false;
  bool isGraph = false;       // Its kernels may run in any context.
  bool isCopy = false;        // Into memory that a guard may be watching.
  uint64_t readerLaunch = 0;  // The launch's number, if it reads the allocation table.
};

// Thread-safe. To note a wait, read now() before it and pass that as `asOf` after it.
class StreamOrder {
 public:
  [[nodiscard]] Tick now() const { return ticks_.load(std::memory_order_acquire); }

  // Call it once CUDA has accepted the operation.
  StreamPoint enqueue(const StreamInfo& stream, Work work);
  void recordEvent(const void* event, const StreamInfo& stream);
  void forgetEvent(const void* event);
  void waitForEvent(const StreamInfo& stream, const void* event);
  // For a wait for a value, a semaphore or a host function.
  void waitForSignal(const StreamInfo& stream);
  // Something that we cannot follow may have ordered all later work after all so far.
  void assumeOrdered() { raiseMayPrecedeAll(now()); }

  // The stream's handle must not be used again. Its work may go on.
  void forgetHandle(uint64_t stream);

  void streamFinished(uint64_t stream, Tick asOf);
  // An operation in the legacy stream finished, and with it all in the streams that it waits for.
  void blockingStreamsFinished(ContextId scope, Tick asOf);
  void eventFinished(const void* event, Tick asOf);
  // A green context stands for its own streams, and any other for those of its green ones too.
  void contextFinished(ContextId scope, Tick asOf);

  [[nodiscard]] bool isFinished(const StreamPoint& point) const;
  [[nodiscard]] bool mayBeBusy(ContextId context) const;
  [[nodiscard]] bool mayRunKernels(ContextId context) const;
  // Whether a wait for the context might never end, because its work waits for the caller.
  [[nodiscard]] bool mayBeWaiting(ContextId context) const;
  // The streams that may have kernels left, and nothing that may wait. A handle is zero if the
  // stream cannot be asked.
  [[nodiscard]] std::vector<StreamHandle> streamsThatWillFinish(ContextId context) const;
  // No reader of the context's table that may be in flight has a lower launch number. Nothing if
  // there is none, apart from those in `exceptStream`.
  [[nodiscard]] std::optional<uint64_t> oldestReader(ContextId context,
                                                     uint64_t exceptStream = 0) const;
  [[nodiscard]] bool isLastInStream(const StreamPoint& point) const;
  // Whether no other stream has kernels or copies that are unfinished, or that came after `since`.
  [[nodiscard]] bool writesAlone(uint64_t stream, Tick since) const;

  // These two err towards "ordered", and leave out what the legacy stream implies.
  [[nodiscard]] bool mayPrecede(const StreamPoint& point, uint64_t stream) const;
  [[nodiscard]] bool hasUnorderedKernels(uint64_t stream) const;

 private:
  // A stream is listed only while it has unfinished work.
  struct Stream {
    // Readers up to `tick` have numbers from `launch` on.
    struct Readers {
      Tick tick;
      uint64_t launch;
    };

    StreamInfo info;
    Tick finished = 0;
    Tick last = 0;
    Tick lastKernel = 0;
    Tick lastWrite = 0;  // A kernel or a copy.
    Tick lastWait = 0;
    Tick lastGraph = 0;
    std::vector<Readers> readers;  // The unfinished ones, oldest first.
    Tick waitedUpTo = 0;           // It may have waited for anything this early, in any stream.
  };
  struct Event {
    StreamPoint point;
    Tick waitedUpTo = 0;
  };

  [[nodiscard]] Tick orderedUpTo(uint64_t stream) const;
  void raiseMayPrecedeAll(Tick tick);

  StreamPoint enqueueLocked(const StreamInfo& stream, Work work);
  void finishLocked(uint64_t stream, Tick asOf);
  template <class Predicate>
  [[nodiscard]] bool anyIn(ContextId context, Predicate matches) const;
  template <class Predicate>
  void finishIf(Tick asOf, Predicate matches);

  mutable std::mutex mutex_;
  std::atomic<Tick> ticks_ = 0;
  std::unordered_map<uint64_t, Stream> streams_;
  std::unordered_map<const void*, Event> events_;
  std::atomic<Tick> mayPrecedeAll_ = 0;
  StreamPoint lastWrite_;
  Tick lastWriteElsewhere_ = 0;  // In another stream than that.
};

}  // namespace cudamem::core
