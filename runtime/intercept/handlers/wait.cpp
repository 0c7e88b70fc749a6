// Waiting for the device, and ordering its streams.

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {
namespace {

constexpr auto kWaitForContext = [](auto call) {
  return call->waiter.waitForContext([&] { return call(); });
};

constexpr auto kWaitForNamedContext = [](auto call, CUcontext context) {
  const auto wait = [&] { return call(context); };
  if (context == nullptr || call->backend.contextNamed(context) == call->backend.currentContext()) {
    return call->waiter.waitForContext(wait);
  }
  call->order.assumeOrdered();
  return wait();
};

constexpr auto kWaitForStream = [](auto call, CUstream stream) {
  return call->waiter.waitForStream(call.stream(stream), [&] { return call(stream); });
};

constexpr auto kQueryEvent = [](auto call, CUevent event) {
  if (const auto answer = call->holdingEvents.query(event)) return *answer;
  return call->waiter.waitForEvent(event, [&] { return call(event); });
};

constexpr auto kWaitForEvent = [](auto call, CUevent event) {
  if (const auto answer = call->holdingEvents.wait(event)) return *answer;
  return call->waiter.waitForEvent(event, [&] { return call(event); });
};

constexpr auto kRecordEvent = [](auto call, CUevent event, CUstream stream, auto... flags) {
  if (const auto answer = call->holdingEvents.record(event, call.stream(stream))) return *answer;
  const Status status = call(event, stream, flags...);
  if (status == core::kSuccess)
    call->order.recordEvent(event, call->backend.describeStream(call.stream(stream)));
  return status;
};

constexpr auto kStreamWaits = [](auto call, CUstream stream, CUevent event, unsigned flags) {
  const Status status = call(stream, event, flags);
  if (status != core::kSuccess) return status;
  const core::StreamInfo info = call->backend.describeStream(call.stream(stream));
  if (info.captureId == 0) call->order.waitForEvent(info, event);
  return status;
};

// These order streams in ways that we do not follow.
constexpr auto kMayOrder = [](auto call, auto... args) {
  call->order.assumeOrdered();
  return call(args...);
};

constexpr auto kWaitForSignal = [](auto call, auto... args) {
  const Status status = call(args...);
  if (status == core::kSuccess) {
    call->order.waitForSignal(call->backend.describeStream(call.stream(streamAmong(args...))));
  }
  return status;
};

constexpr auto kDestroyStream = [](auto call, CUstream stream) {
  if (stream != nullptr) call->beforeStreamEnds(call.stream(stream));
  return call(stream);
};

constexpr auto kRecordContextEvent = [](auto call, auto context, CUevent event) {
  call->order.forgetEvent(event);
  return call(context, event);
};

constexpr auto kDestroyEvent = [](auto call, CUevent event) {
  call->holdingEvents.forget(event);
  call->order.forgetEvent(event);
  return call(event);
};

}  // namespace

std::span<const Interceptor> waitInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaDeviceSynchronize, kWaitForContext),
      CUDAMEM_INTERCEPT(cuCtxSynchronize, kWaitForContext),
      CUDAMEM_INTERCEPT(cuCtxSynchronize_v2, kWaitForNamedContext),
      CUDAMEM_INTERCEPT(cudaStreamSynchronize, kWaitForStream),
      CUDAMEM_INTERCEPT(cudaStreamQuery, kWaitForStream),
      CUDAMEM_INTERCEPT(cuStreamSynchronize, kWaitForStream),
      CUDAMEM_INTERCEPT(cuStreamQuery, kWaitForStream),
      CUDAMEM_INTERCEPT(cudaEventSynchronize, kWaitForEvent),
      CUDAMEM_INTERCEPT(cudaEventQuery, kQueryEvent),
      CUDAMEM_INTERCEPT(cuEventSynchronize, kWaitForEvent),
      CUDAMEM_INTERCEPT(cuEventQuery, kQueryEvent),

      CUDAMEM_INTERCEPT(cudaEventRecord, kRecordEvent),
      CUDAMEM_INTERCEPT(cudaEventRecordWithFlags, kRecordEvent),
      CUDAMEM_INTERCEPT(cuEventRecord, kRecordEvent),
      CUDAMEM_INTERCEPT(cuEventRecordWithFlags, kRecordEvent),
      CUDAMEM_INTERCEPT(cuCtxRecordEvent, kRecordContextEvent),
      CUDAMEM_INTERCEPT(cuGreenCtxRecordEvent, kRecordContextEvent),
      CUDAMEM_INTERCEPT(cudaEventDestroy, kDestroyEvent),
      CUDAMEM_INTERCEPT(cuEventDestroy, kDestroyEvent),
      CUDAMEM_INTERCEPT(cudaStreamWaitEvent, kStreamWaits),
      CUDAMEM_INTERCEPT(cuStreamWaitEvent, kStreamWaits),

      CUDAMEM_INTERCEPT(cudaStreamDestroy, kDestroyStream),
      CUDAMEM_INTERCEPT(cuStreamDestroy, kDestroyStream),
      CUDAMEM_INTERCEPT(cudaLaunchHostFunc, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuLaunchHostFunc, kWaitForSignal),
      CUDAMEM_INTERCEPT(cudaStreamAddCallback, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuStreamAddCallback, kWaitForSignal),
      CUDAMEM_INTERCEPT(cudaWaitExternalSemaphoresAsync, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuWaitExternalSemaphoresAsync, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuStreamWaitValue32, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuStreamWaitValue64, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuStreamBatchMemOp, kWaitForSignal),
      CUDAMEM_INTERCEPT(cuCtxWaitEvent, kMayOrder),
      CUDAMEM_INTERCEPT(cuGreenCtxWaitEvent, kMayOrder),
  };
  return kRows;
}

}  // namespace cudamem::intercept
