#include "core/stream_order.h"

#include <algorithm>

namespace cudamem::core {

StreamPoint StreamOrder::enqueue(ContextId context, const StreamInfo& stream, Work work) {
  const std::lock_guard lock(mutex_);
  return enqueueLocked(context, stream, work);
}

StreamPoint StreamOrder::enqueueLocked(ContextId context, const StreamInfo& stream, Work work) {
  const Tick tick = ticks_.load(std::memory_order_relaxed) + 1;
  Stream& state = streams_
                      .try_emplace(stream.id, Stream{.context = context,
                                                     .isBlocking = stream.isBlocking,
                                                     .finished = tick - 1})
                      .first->second;
  state.last = tick;
  if (work != Work::Other) state.lastKernel = tick;
  if (work == Work::TableReader) state.lastReader = tick;
  ticks_.store(tick, std::memory_order_release);
  return {context, stream.id, tick};
}

void StreamOrder::recordEvent(const void* event, ContextId context, const StreamInfo& stream) {
  const std::lock_guard lock(mutex_);
  if (stream.id == 0) {
    events_.erase(event);
  } else {
    const StreamPoint point = enqueueLocked(context, stream, Work::Other);
    events_[event] = {point, streams_[stream.id].waitedUpTo};
  }
}

void StreamOrder::forgetEvent(const void* event) {
  const std::lock_guard lock(mutex_);
  events_.erase(event);
}

void StreamOrder::waitForEvent(ContextId context, const StreamInfo& stream, const void* event) {
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(event);
  const Tick upTo = found != events_.end() ? found->second.point.tick : now();
  // The legacy stream passes a wait on to the other blocking streams.
  if (stream.id == 0 || stream.isBlocking) {
    raiseMayPrecedeAll(upTo);
    return;
  }
  enqueueLocked(context, stream, Work::Other);
  Tick& waitedUpTo = streams_[stream.id].waitedUpTo;
  waitedUpTo = std::max(waitedUpTo, upTo);
}

void StreamOrder::raiseMayPrecedeAll(Tick tick) {
  Tick known = mayPrecedeAll_;
  while (known < tick && !mayPrecedeAll_.compare_exchange_weak(known, tick)) {
  }
}

void StreamOrder::finishLocked(uint64_t stream, Tick asOf) {
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return;
  found->second.finished = std::max(found->second.finished, asOf);
  raiseMayPrecedeAll(found->second.waitedUpTo);
  if (found->second.last <= asOf) streams_.erase(found);
}

template <class Predicate>
void StreamOrder::finishIf(Tick asOf, Predicate matches) {
  const std::lock_guard lock(mutex_);
  for (auto it = streams_.begin(); it != streams_.end();) {
    const auto& [id, stream] = *it++;
    if (matches(stream)) finishLocked(id, asOf);
  }
}

void StreamOrder::streamFinished(uint64_t stream, Tick asOf) {
  const std::lock_guard lock(mutex_);
  finishLocked(stream, asOf);
}

void StreamOrder::blockingStreamsFinished(ContextId context, Tick asOf) {
  finishIf(asOf, [&](const Stream& each) { return each.context == context && each.isBlocking; });
}

void StreamOrder::contextFinished(ContextId context, Tick asOf) {
  finishIf(asOf, [&](const Stream& each) { return each.context == context; });
}

void StreamOrder::eventFinished(const void* event, Tick asOf) {
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(event);
  // Another thread may have recorded it again during the wait.
  if (found == events_.end() || found->second.point.tick > asOf) {
    raiseMayPrecedeAll(asOf);
    return;
  }
  raiseMayPrecedeAll(found->second.waitedUpTo);
  finishLocked(found->second.point.stream, found->second.point.tick);
}

bool StreamOrder::isLastInStream(const StreamPoint& point) const {
  const std::lock_guard lock(mutex_);
  const auto found = streams_.find(point.stream);
  return found != streams_.end() && found->second.last == point.tick;
}

Tick StreamOrder::orderedUpTo(uint64_t stream) const {
  const auto found = streams_.find(stream);
  return std::max(mayPrecedeAll_.load(), found != streams_.end() ? found->second.waitedUpTo : 0);
}

bool StreamOrder::mayPrecede(const StreamPoint& point, uint64_t stream) const {
  if (point.stream == stream || isFinished(point)) return true;
  const std::lock_guard lock(mutex_);
  return point.tick <= orderedUpTo(stream);
}

bool StreamOrder::hasUnorderedKernels(uint64_t stream) const {
  const std::lock_guard lock(mutex_);
  const Tick upTo = orderedUpTo(stream);
  return std::ranges::any_of(streams_, [&](const auto& entry) {
    return entry.first != stream && entry.second.lastKernel > std::max(upTo, entry.second.finished);
  });
}

bool StreamOrder::isFinished(const StreamPoint& point) const {
  const std::lock_guard lock(mutex_);
  const auto found = streams_.find(point.stream);
  return found == streams_.end() || point.tick <= found->second.finished;
}

bool StreamOrder::mayBeRunning(ContextId context, Work work) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    const Tick last = work == Work::TableReader ? stream.lastReader
                      : work == Work::Kernel    ? stream.lastKernel
                                                : stream.last;
    return stream.context == context && last > stream.finished;
  });
}

}  // namespace cudamem::core
