// Waiting for the device, and ordering its streams.
#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

constexpr auto kWaitForContext = [](auto call) {
  return call->waiter.waitForContext([&] { return call(); });
};

constexpr auto kWaitForStream = [](auto call, CUstream stream) {
  return call->waiter.waitForStream(call.stream(stream), [&] { return call(stream); });
};

constexpr auto kWaitForEvent = [](auto call, CUevent event) {
  return call->waiter.waitForEvent(event, [&] { return call(event); });
};

constexpr auto kRecordEvent = [](auto call, CUevent event, CUstream stream, auto... flags) {
  const Status status = call(event, stream, flags...);
  core::Process& process = call->process;
  const core::ContextId context = process.backend.currentContext();
  if (status == core::kSuccess) {
    process.order.recordEvent(event, context, process.describeStream(context, call.stream(stream)));
  }
  return status;
};

constexpr auto kStreamWaits = [](auto call, CUstream stream, CUevent event, unsigned flags) {
  const Status status = call(stream, event, flags);
  core::Process& process = call->process;
  const core::ContextId context = process.backend.currentContext();
  if (status != core::kSuccess) return status;
  const core::StreamInfo info = process.describeStream(context, call.stream(stream));
  if (info.captureId == 0) process.order.waitForEvent(context, info, event);
  return status;
};

// These order streams in ways that we do not follow, or end our chance to ask about one.
constexpr auto kMayOrder = [](auto call, auto... args) {
  call->process.order.assumeOrdered();
  return call(args...);
};

constexpr auto kDestroyEvent = [](auto call, CUevent event) {
  call->process.order.forgetEvent(event);
  return call(event);
};

}  // namespace

std::span<const Interceptor> waitInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaDeviceSynchronize, kWaitForContext),
      CUDAMEM_INTERCEPT(cuCtxSynchronize, kWaitForContext),
      CUDAMEM_INTERCEPT(cudaStreamSynchronize, kWaitForStream),
      CUDAMEM_INTERCEPT(cudaStreamQuery, kWaitForStream),
      CUDAMEM_INTERCEPT(cuStreamSynchronize, kWaitForStream),
      CUDAMEM_INTERCEPT(cuStreamQuery, kWaitForStream),
      CUDAMEM_INTERCEPT(cudaEventSynchronize, kWaitForEvent),
      CUDAMEM_INTERCEPT(cudaEventQuery, kWaitForEvent),
      CUDAMEM_INTERCEPT(cuEventSynchronize, kWaitForEvent),
      CUDAMEM_INTERCEPT(cuEventQuery, kWaitForEvent),

      CUDAMEM_INTERCEPT(cudaEventRecord, kRecordEvent),
      CUDAMEM_INTERCEPT(cudaEventRecordWithFlags, kRecordEvent),
      CUDAMEM_INTERCEPT(cuEventRecord, kRecordEvent),
      CUDAMEM_INTERCEPT(cuEventRecordWithFlags, kRecordEvent),
      CUDAMEM_INTERCEPT(cudaEventDestroy, kDestroyEvent),
      CUDAMEM_INTERCEPT(cuEventDestroy, kDestroyEvent),
      CUDAMEM_INTERCEPT(cudaStreamWaitEvent, kStreamWaits),
      CUDAMEM_INTERCEPT(cuStreamWaitEvent, kStreamWaits),

      CUDAMEM_INTERCEPT(cudaStreamDestroy, kMayOrder),
      CUDAMEM_INTERCEPT(cuStreamDestroy, kMayOrder),
      CUDAMEM_INTERCEPT(cudaLaunchHostFunc, kMayOrder),
      CUDAMEM_INTERCEPT(cuLaunchHostFunc, kMayOrder),
      CUDAMEM_INTERCEPT(cudaStreamAddCallback, kMayOrder),
      CUDAMEM_INTERCEPT(cuStreamAddCallback, kMayOrder),
      CUDAMEM_INTERCEPT(cudaWaitExternalSemaphoresAsync, kMayOrder),
      CUDAMEM_INTERCEPT(cuWaitExternalSemaphoresAsync, kMayOrder),
      CUDAMEM_INTERCEPT(cuStreamWaitValue32, kMayOrder),
      CUDAMEM_INTERCEPT(cuStreamWaitValue64, kMayOrder),
      CUDAMEM_INTERCEPT(cuStreamBatchMemOp, kMayOrder),
      CUDAMEM_INTERCEPT(cuCtxWaitEvent, kMayOrder),
  };
  return kRows;
}

}  // namespace cudamem::intercept
