#include "core/waiter.h"

#include <algorithm>

#include "core/device_fault.h"
#include "core/diagnostics.h"
#include "core/format.h"

namespace cudamem::core {
namespace {

constexpr std::chrono::milliseconds kDrainStep{100};
constexpr std::chrono::milliseconds kIdleLimit{2};

}  // namespace

Status Waiter::finish(Context* context, Status status) {
  if (status == kNotReady) {
    if (context != nullptr && context->ring() != nullptr) context->ring()->poll();
    return status;
  }
  const auto all = contexts_.all();
  for (const std::shared_ptr<Context>& each : *all) each->afterWait();
  return status;
}

Status Waiter::waitForContext(Wait wait) {
  const Tick asOf = process_.order.now();
  const Status status = wait();
  Context* context = contexts_.current();
  if (status == kSuccess && context != nullptr) {
    const ContextId scope = process_.backend.describeStream(kLegacyStream).scope;
    process_.order.contextFinished(scope, asOf);
    if (scope == context->id() && context->table() != nullptr)
      context->table()->afterWaitForContext();
  }
  return finish(context, status);
}

Status Waiter::waitForStream(StreamHandle stream, Wait wait) {
  const Tick asOf = process_.order.now();
  const Status status = wait();
  Context* context = contexts_.current();
  if (status == kSuccess && context != nullptr) {
    process_.order.streamFinished(process_.backend.describeStream(stream).id, asOf);
    if (stream == kLegacyStream) process_.order.assumeOrdered();
  }
  return finish(context, status);
}

Status Waiter::waitForEvent(const void* event, Wait wait) {
  const Tick asOf = process_.order.now();
  const Status status = wait();
  if (status == kSuccess) process_.order.eventFinished(event, asOf);
  return finish(contexts_.current(), status);
}

Status Waiter::mayWaitForStream(StreamHandle stream, Wait wait) {
  const Tick asOf = process_.order.now();
  const Status status = wait();
  Context* context = contexts_.current();
  if (status == kSuccess && context != nullptr && process_.order.mayRunKernels(context->id()) &&
      context->device().queryStream(stream) == kSuccess) {
    if (stream == kLegacyStream) {
      process_.order.blockingStreamsFinished(process_.backend.describeStream(stream).scope, asOf);
    } else {
      process_.order.streamFinished(process_.backend.describeStream(stream).id, asOf);
    }
  }
  return finish(context, status);
}

Status Waiter::waitForAllOf(Context& context, Wait wait) {
  const Tick asOf = process_.order.now();
  const Status status = wait();
  if (status == kSuccess) {
    process_.order.contextFinished(context.id(), asOf);
    if (TableFeed* table = context.table()) table->afterWaitForContext();
  }
  return finish(&context, status);
}

Status Waiter::synchronize(Context& context) {
  return waitForAllOf(context, [&] { return context.device().synchronize(); });
}

Status Waiter::synchronizeAsFreeDoes(Context& context) {
  return waitForAllOf(context, [&] { return context.device().synchronizeAsFreeDoes(); });
}

bool Waiter::isIdle(Context& context) {
  process_.memory.checkObserver();
  // Asking would invalidate a capture that we have not heard of.
  if (!process_.memory.isObserved()) return !process_.order.mayRunKernels(context.id());
  return process_.captures.whileNoneIsOpen(
      [&] { return context.device().synchronizeFor(kIdleLimit) == kSuccess; });
}

bool Waiter::hasWorkThatWillFinish(Context& context) {
  return std::ranges::any_of(
      process_.order.streamsThatWillFinish(context.id()), [&](StreamHandle stream) {
        return stream == 0 || context.device().queryStream(stream) == kNotReady;
      });
}

void Waiter::drain(std::chrono::seconds limit) {
  const auto all = contexts_.all();
  for (const std::shared_ptr<Context>& context : *all) drain(*context, limit);
}

void Waiter::drain(Context& context, std::chrono::seconds limit) {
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
  if (!context.isDead() && process_.order.mayRunKernels(context.id())) {
    afterError(&context, waitForAllOf(context, wait));
  }
  if (RecordRing* ring = context.ring()) ring->flushWithCounts();
}

void Waiter::afterLaunch(Context& context, const StreamInfo& stream) {
  if (stream.captureId == 0 && process_.isExiting) {
    drain(context);
  } else if (stream.captureId == 0 && process_.options.sync) {
    const auto wait = [&] { return context.device().synchronizeStream(stream.handle); };
    afterError(&context, waitForStream(stream.handle, wait));
  } else if (RecordRing* ring = context.ring()) {
    ring->poll();
  }
}

void Waiter::afterError(Context* context, Status status, const HostCall& call) {
  if (!isSticky(status) || context == nullptr || !context->markDead()) return;
  RecordRing* ring = context->ring();
  if (ring != nullptr && ring->explainDeath(status)) return;
  process_.report(describeDeviceFault(process_, context->id(), status, call));
}

}  // namespace cudamem::core
