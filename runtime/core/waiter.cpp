#include "core/waiter.h"

#include "core/device_fault.h"
#include "core/diagnostics.h"

namespace cudamem::core {
namespace {

// A kernel that keeps faulting is stopped after a second. One that runs on may be meant to.
constexpr std::chrono::milliseconds kDrainLimit{5000};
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
  if (status == kSuccess && context != nullptr) process_.order.contextFinished(context->id(), asOf);
  return finish(context, status);
}

Status Waiter::waitForStream(StreamHandle stream, Wait wait) {
  const Tick asOf = process_.order.now();
  const Status status = wait();
  Context* context = contexts_.current();
  if (status == kSuccess && context != nullptr) {
    process_.order.streamFinished(process_.describeStream(context->id(), stream).id, asOf);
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
  if (status == kSuccess && context != nullptr && process_.openCaptures == 0 &&
      process_.order.mayBeRunning(context->id(), Work::Kernel) &&
      context->device().queryStream(stream) == kSuccess) {
    if (stream == kLegacyStream) {
      process_.order.blockingStreamsFinished(context->id(), asOf);
    } else {
      process_.order.streamFinished(process_.describeStream(context->id(), stream).id, asOf);
    }
  }
  return finish(context, status);
}

Status Waiter::synchronize(Context& context) {
  const Tick asOf = process_.order.now();
  const Status status = context.device().synchronize();
  if (status == kSuccess) process_.order.contextFinished(context.id(), asOf);
  return finish(&context, status);
}

bool Waiter::isIdle(Context& context) {
  return process_.openCaptures == 0 && context.device().synchronizeFor(kIdleLimit) == kSuccess;
}

void Waiter::drain() {
  const auto all = contexts_.all();
  for (const std::shared_ptr<Context>& context : *all) drain(*context);
}

void Waiter::drain(Context& context) {
  if (!context.isDead() && process_.openCaptures == 0 &&
      process_.order.mayBeRunning(context.id(), Work::Kernel)) {
    const Tick asOf = process_.order.now();
    const Status status = context.device().synchronizeFor(kDrainLimit);
    if (status == kSuccess) process_.order.contextFinished(context.id(), asOf);
    if (status == kNotReady) info("gave up waiting for a kernel; its later findings are lost");
    afterError(&context, status);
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
