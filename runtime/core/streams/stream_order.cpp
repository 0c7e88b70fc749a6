#include "core/streams/stream_order.h"

#include <algorithm>

namespace cudamem::core {
namespace {

// Beyond this, a stream's newest readers count as finished only together.
constexpr size_t kReadersToldApart = 64;

}  // namespace

StreamPoint StreamOrder::enqueue(const StreamInfo& stream, Work work) {
  const std::lock_guard lock(mutex_);
  return enqueueLocked(stream, work);
}

StreamPoint StreamOrder::enqueueLocked(const StreamInfo& stream, Work work) {
  const Tick tick = ticks_.load(std::memory_order_relaxed) + 1;
  Stream& state =
      streams_.try_emplace(stream.id, Stream{.info = stream, .finished = tick - 1}).first->second;
  state.last = tick;
  if (work.isKernel) state.lastKernel = tick;
  if (work.isKernel || work.isCopy) {
    if (lastWrite_.stream != stream.id) lastWriteElsewhere_ = lastWrite_.tick;
    lastWrite_ = {stream.context, stream.id, state.lastWrite = tick};
  }
  if (work.mayWait) state.lastWait = tick;
  if (work.isGraph) state.lastGraph = tick;
  if (work.readerLaunch != 0) {
    if (state.readers.size() < kReadersToldApart)
      state.readers.push_back({tick, work.readerLaunch});
    state.readers.back() = {tick, std::min(state.readers.back().launch, work.readerLaunch)};
  }
  ticks_.store(tick, std::memory_order_release);
  return {stream.context, stream.id, tick};
}

void StreamOrder::recordEvent(const void* event, const StreamInfo& stream) {
  const std::lock_guard lock(mutex_);
  if (stream.id == 0) {
    events_.erase(event);
  } else {
    const StreamPoint point = enqueueLocked(stream, {});
    events_[event] = {point, streams_[stream.id].waitedUpTo};
  }
}

void StreamOrder::forgetEvent(const void* event) {
  const std::lock_guard lock(mutex_);
  events_.erase(event);
}

void StreamOrder::waitForEvent(const StreamInfo& stream, const void* event) {
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(event);
  const Tick upTo = found != events_.end() ? found->second.point.tick : now();
  // The legacy stream passes a wait on to the other blocking streams.
  if (stream.id == 0 || stream.isBlocking) {
    raiseMayPrecedeAll(upTo);
    return;
  }
  enqueueLocked(stream, {});
  Tick& waitedUpTo = streams_[stream.id].waitedUpTo;
  waitedUpTo = std::max(waitedUpTo, upTo);
}

void StreamOrder::waitForSignal(const StreamInfo& stream) {
  if (stream.id != 0) enqueue(stream, {.mayWait = true});
}

void StreamOrder::forgetHandle(uint64_t stream) {
  assumeOrdered();  // Nothing can ask how far it has got.
  const std::lock_guard lock(mutex_);
  if (const auto found = streams_.find(stream); found != streams_.end())
    found->second.info.handle = 0;
}

void StreamOrder::raiseMayPrecedeAll(Tick tick) {
  Tick known = mayPrecedeAll_;
  while (known < tick && !mayPrecedeAll_.compare_exchange_weak(known, tick)) {
  }
}

void StreamOrder::finishLocked(uint64_t stream, Tick asOf) {
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return;
  Stream& state = found->second;
  // What it waited for may have come from any stream.
  raiseMayPrecedeAll(state.lastWait > state.finished ? now() : state.waitedUpTo);
  state.finished = std::max(state.finished, asOf);
  std::erase_if(state.readers, [&](const Stream::Readers& each) { return each.tick <= asOf; });
  if (state.last <= asOf) streams_.erase(found);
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

void StreamOrder::blockingStreamsFinished(ContextId scope, Tick asOf) {
  finishIf(asOf,
           [&](const Stream& each) { return each.info.scope == scope && each.info.isBlocking; });
}

void StreamOrder::contextFinished(ContextId scope, Tick asOf) {
  finishIf(asOf, [&](const Stream& each) {
    return each.info.context == scope || each.info.scope == scope;
  });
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

bool StreamOrder::writesAlone(uint64_t stream, Tick since) const {
  const std::lock_guard lock(mutex_);
  return (lastWrite_.stream == stream ? lastWriteElsewhere_ : lastWrite_.tick) <= since &&
         std::ranges::none_of(streams_, [&](const auto& entry) {
           return entry.first != stream && entry.second.lastWrite > entry.second.finished;
         });
}

Tick StreamOrder::orderedUpTo(uint64_t stream) const {
  const auto found = streams_.find(stream);
  return std::max(mayPrecedeAll_.load(), found != streams_.end() ? found->second.waitedUpTo : 0);
}

bool StreamOrder::mayPrecede(const StreamPoint& point, uint64_t stream) const {
  if (point.stream == stream || isFinished(point)) return true;
  const std::lock_guard lock(mutex_);
  // Work that waits in another stream may wait for a signal that follows the point.
  return point.tick <= orderedUpTo(stream) || std::ranges::any_of(streams_, [&](const auto& entry) {
           return entry.first != point.stream && entry.second.lastWait > entry.second.finished;
         });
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

template <class Predicate>
bool StreamOrder::anyIn(ContextId context, Predicate matches) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(streams_, [&](const auto& entry) {
    return entry.second.info.context == context && matches(entry.second);
  });
}

bool StreamOrder::mayBeBusy(ContextId context) const {
  return anyIn(context, [](const Stream&) { return true; });
}

bool StreamOrder::mayRunKernels(ContextId context) const {
  return anyIn(context, [](const Stream& stream) { return stream.lastKernel > stream.finished; });
}

bool StreamOrder::mayBeWaiting(ContextId context) const {
  return anyIn(context, [](const Stream& stream) { return stream.lastWait > stream.finished; });
}

std::vector<StreamHandle> StreamOrder::streamsThatWillFinish(ContextId context) const {
  std::vector<StreamHandle> handles;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, stream] : streams_) {
    const StreamInfo& info = stream.info;
    if (info.context != context || stream.lastKernel <= stream.finished ||
        stream.lastWait > stream.finished) {
      continue;
    }
    handles.push_back(info.handle != kPerThreadStream && info.scope == context ? info.handle : 0);
  }
  return handles;
}

std::optional<uint64_t> StreamOrder::oldestReader(ContextId context, uint64_t exceptStream) const {
  std::optional<uint64_t> oldest;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, stream] : streams_) {
    if (id == exceptStream ||
        (stream.info.context != context && stream.lastGraph <= stream.finished))
      continue;
    // Two threads that share a stream may have numbered their launches in the other order.
    for (const Stream::Readers& readers : stream.readers) {
      oldest = std::min(oldest.value_or(readers.launch), readers.launch);
    }
  }
  return oldest;
}

}  // namespace cudamem::core
