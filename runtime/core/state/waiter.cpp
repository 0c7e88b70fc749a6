#include "core/state/waiter.h"

#include <algorithm>

#include "core/findings/device_fault.h"
#include "support/diagnostics.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

constexpr std::chrono::milliseconds kDrainStep{100};
constexpr std::chrono::milliseconds kIdleLimit{2};
constexpr std::chrono::milliseconds kPatience{1000};

}  // namespace

Status Waiter::finish(ContextState* context, Status status) {
  if (status == kNotReady) {
    if (context != nullptr && context->ring() != nullptr) context->ring()->poll();
    return status;
  }
  const auto all = contexts_.all();
  for (const std::shared_ptr<ContextState>& each : *all) each->afterWait();
  return status;
}

Status Waiter::waitForContext(Wait wait) {
  const Tick asOf = parts_.order.now();
  const Status status = wait();
  ContextState* context = contexts_.current();
  if (status == kSuccess && context != nullptr) {
    const ContextId scope = parts_.backend.describeStream(kLegacyStream).scope;
    parts_.order.contextFinished(scope, asOf);
    if (scope == context->id() && context->table() != nullptr)
      context->table()->afterWaitForContext();
  }
  return finish(context, status);
}

Status Waiter::waitForStream(StreamHandle stream, Wait wait) {
  const Tick asOf = parts_.order.now();
  const Status status = wait();
  ContextState* context = contexts_.current();
  if (status == kSuccess && context != nullptr) {
    parts_.order.streamFinished(parts_.backend.describeStream(stream).id, asOf);
    if (stream == kLegacyStream) parts_.order.assumeOrdered();
  }
  return finish(context, status);
}

Status Waiter::waitForEvent(const void* event, Wait wait) {
  const Tick asOf = parts_.order.now();
  const Status status = wait();
  if (status == kSuccess) parts_.order.eventFinished(event, asOf);
  return finish(contexts_.current(), status);
}

Status Waiter::mayWaitForStream(StreamHandle stream, Wait wait) {
  const Tick asOf = parts_.order.now();
  const Status status = wait();
  ContextState* context = contexts_.current();
  if (status == kSuccess && context != nullptr && parts_.order.mayRunKernels(context->id()) &&
      context->device().queryStream(stream) == kSuccess) {
    if (stream == kLegacyStream) {
      parts_.order.blockingStreamsFinished(parts_.backend.describeStream(stream).scope, asOf);
    } else {
      parts_.order.streamFinished(parts_.backend.describeStream(stream).id, asOf);
    }
  }
  return finish(context, status);
}

Status Waiter::waitForAllOf(ContextState& context, Wait wait) {
  const Tick asOf = parts_.order.now();
  const Status status = wait();
  if (status == kSuccess) {
    parts_.order.contextFinished(context.id(), asOf);
    if (TableFeed* table = context.table()) table->afterWaitForContext();
  }
  return finish(&context, status);
}

Status Waiter::synchronize(ContextState& context) {
  return waitForAllOf(context, [&] { return context.device().synchronize(); });
}

Status Waiter::synchronizeAsFreeDoes(ContextState& context) {
  return waitForAllOf(context, [&] {
    Status status = kSuccess;
    const auto wait = [&] {
      status = context.device().synchronizeContext();
      return true;
    };
    // No capture can begin during that, so it is only for a wait that should be over at once.
    parts_.memory.checkObserver();
    const bool isDone = parts_.memory.isComplete() && !parts_.order.mayBeBusy(context.id()) &&
                        parts_.captures.whileNoneIsOpen(wait);
    return isDone ? status : context.device().synchronizeAsFreeDoes();
  });
}

bool Waiter::isIdle(ContextState& context) {
  parts_.memory.checkObserver();
  // Asking would invalidate a capture that we have not heard of.
  if (!parts_.memory.isObserved()) return !parts_.order.mayRunKernels(context.id());
  return parts_.captures.whileNoneIsOpen(
      [&] { return context.device().synchronizeFor(kIdleLimit) == kSuccess; });
}

bool Waiter::canLoadCode(ContextState& context) {
  // During a capture we cannot ask.
  return parts_.captures.anyIsOpen() || willFinish(context);
}

bool Waiter::willFinish(ContextState& context) {
  if (!parts_.order.mayBeWaiting(context.id())) return true;
  if (parts_.captures.anyIsOpen()) return false;
  const auto deadline = std::chrono::steady_clock::now() + (wasStuck_ ? kIdleLimit : kPatience);
  bool isDone = isIdle(context);
  while (!isDone && std::chrono::steady_clock::now() < deadline) isDone = isIdle(context);
  wasStuck_ = !isDone;
  return isDone;
}

bool Waiter::waitUnnoticed(ContextState& context) {
  if (!parts_.memory.isObserved()) return isIdle(context);
  return willFinish(context) && parts_.captures.whileNoneIsOpen([&] {
    return context.device().synchronizeFor(kBriefDrain) == kSuccess;
  });
}

bool Waiter::hasWorkThatWillFinish(ContextState& context) {
  return std::ranges::any_of(
      parts_.order.streamsThatWillFinish(context.id()), [&](StreamHandle stream) {
        return stream == 0 || context.device().queryStream(stream) == kNotReady;
      });
}

void Waiter::drain(std::chrono::seconds limit) {
  const auto all = contexts_.all();
  for (const std::shared_ptr<ContextState>& context : *all) drain(*context, limit);
}

void Waiter::drain(ContextState& context, std::chrono::seconds limit) {
  const auto wait = [&] {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    Status status = context.device().synchronizeFor(kBriefDrain);
    while (status == kNotReady && hasWorkThatWillFinish(context)) {
      if (std::chrono::steady_clock::now() > deadline) {
        warn(fmt::format("a kernel is still running after {} s, and the rest of it goes unchecked",
                         limit.count()));
        break;
      }
      status = context.device().synchronizeFor(kDrainStep);
    }
    return status;
  };
  if (!context.isDead() && parts_.order.mayRunKernels(context.id())) {
    afterError(&context, waitForAllOf(context, wait));
  }
  if (RecordRing* ring = context.ring()) ring->flushWithCounts();
}

void Waiter::afterLaunch(ContextState& context, const StreamInfo& stream) {
  if (stream.captureId == 0 && parts_.isExiting) {
    drain(context);
  } else if (stream.captureId == 0 && parts_.options.sync) {
    const auto wait = [&] { return context.device().synchronizeStream(stream.handle); };
    afterError(&context, waitForStream(stream.handle, wait));
  } else if (RecordRing* ring = context.ring()) {
    ring->poll();
  }
}

void Waiter::afterError(ContextState* context, Status status, const HostCall& call) {
  if (!isSticky(status) || context == nullptr || !context->markDead()) return;
  RecordRing* ring = context->ring();
  if (ring != nullptr && ring->explainDeath(status)) return;
  parts_.findings.report(describeDeviceFault(parts_.deaths, context->id(), status, call));
}

}  // namespace cudamem::core
