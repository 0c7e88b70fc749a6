// Streams, events and stream capture.
#include "cpu/api/context.h"
#include "cpu/api/table.h"

namespace cudamem::cpu {
namespace {

cudaError_t createStream(cudaStream_t* out, unsigned flags, int priority) {
  if (out == nullptr || (flags & ~cudaStreamNonBlocking) != 0) return cudaErrorInvalidValue;
  return answer(out, context().streams.add(context().newStream(flags, priority)));
}

template <class Use>
cudaError_t withStream(cudaStream_t handle, Use use) {
  const std::shared_ptr<Stream> stream = context().stream(handle);
  return stream != nullptr ? use(*stream) : cudaErrorInvalidResourceHandle;
}

constexpr auto kCreateStream = [](cudaStream_t* out, auto... flags) {
  return createStream(out, unsigned{flags...}, 0);
};
constexpr auto kDestroyStream = [](cudaStream_t stream) {
  return context().streams.remove(stream) ? cudaSuccess : cudaErrorInvalidResourceHandle;
};
constexpr auto kWaitForStream = [](cudaStream_t stream) { return context().waitForStream(stream); };
constexpr auto kQueryStream = [](cudaStream_t stream) {
  return context().waitForStream(stream, kNoWait);
};
constexpr auto kStreamFlags = [](cudaStream_t handle, unsigned* out) {
  return withStream(handle, [&](const Stream& stream) {
    return answer(out, stream.queue->kind == Queue::Kind::NonBlocking ? cudaStreamNonBlocking : 0);
  });
};
constexpr auto kStreamPriority = [](cudaStream_t handle, int* out) {
  return withStream(handle, [&](const Stream& stream) { return answer(out, stream.priority); });
};
constexpr auto kStreamId = [](cudaStream_t handle, unsigned long long* out) {
  return withStream(handle, [&](const Stream& stream) { return answer(out, stream.id); });
};
constexpr auto kStreamDevice = [](cudaStream_t handle, int* out) {
  return withStream(handle, [&](const Stream&) { return answer(out, 0); });
};

cudaError_t launchHostFunction(cudaStream_t stream, cudaHostFn_t function, void* data) {
  if (function == nullptr) return cudaErrorInvalidValue;
  return context().submit(stream, cudaGraphNodeTypeHost, [=] { function(data); });
}

cudaError_t addCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                        unsigned flags) {
  if (callback == nullptr || flags != 0) return cudaErrorInvalidValue;
  return context().submit(stream, cudaGraphNodeTypeHost,
                          [=] { callback(stream, cudaSuccess, data); });
}

constexpr auto kCreateEvent = [](cudaEvent_t* out, auto... flags) {
  auto event = std::make_shared<Event>();
  event->flags = unsigned{flags...};
  return answer(out, context().events.add(std::move(event)));
};

constexpr auto kDestroyEvent = [](cudaEvent_t event) {
  return context().events.remove(event) ? cudaSuccess : cudaErrorInvalidResourceHandle;
};

std::optional<Event::Record> recordOf(cudaEvent_t handle) {
  const std::shared_ptr<Event> event = context().events.find(handle);
  if (event == nullptr) return std::nullopt;
  const std::scoped_lock lock(event->mutex);
  return event->record;
}

constexpr auto kRecordEvent = [](cudaEvent_t handle, cudaStream_t streamHandle, auto... flags) {
  const std::shared_ptr<Event> event = context().events.find(handle);
  if (event == nullptr) return cudaErrorInvalidResourceHandle;
  return withStream(streamHandle, [&](const Stream& stream) {
    Event::Record record;
    if (stream.capture() != nullptr) {
      if (unsigned{flags...} != 0) machine().refuse("a graph that records an external event");
      record.capture = stream.lastCapture;
    } else {
      record.time = std::make_shared<Event::Time>();
      record.reached = {context().queues.add(
          stream.queue, [time = record.time] { *time = Event::Time::clock::now(); })};
    }
    const std::scoped_lock lock(event->mutex);
    event->record = std::move(record);
    return cudaSuccess;
  });
};

cudaError_t waitForEvent(cudaEvent_t event, std::optional<std::chrono::milliseconds> limit) {
  const std::optional<Event::Record> record = recordOf(event);
  if (!record) return cudaErrorInvalidResourceHandle;
  if (record->capture != nullptr && record->capture->isOpen) return cudaErrorCapturedEvent;
  return context().wait(record->reached, limit);
}

constexpr auto kWaitForEvent = [](cudaEvent_t event) { return waitForEvent(event, std::nullopt); };
constexpr auto kQueryEvent = [](cudaEvent_t event) { return waitForEvent(event, kNoWait); };

cudaError_t elapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  Event::Time times[2];
  for (size_t index = 0; const cudaEvent_t handle : {start, end}) {
    const std::optional<Event::Record> record = recordOf(handle);
    if (!record || record->time == nullptr ||
        (context().events.find(handle)->flags & cudaEventDisableTiming) != 0) {
      return cudaErrorInvalidResourceHandle;
    }
    if (!context().queues.wait(record->reached, kNoWait)) return cudaErrorNotReady;
    times[index++] = *record->time;
  }
  return answer(milliseconds,
                std::chrono::duration<float, std::milli>(times[1] - times[0]).count());
}

// Waiting for a captured event draws the stream into that capture.
cudaError_t streamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags) {
  const std::optional<Event::Record> record = recordOf(event);
  if (!record) return cudaErrorInvalidResourceHandle;
  return withStream(handle, [&](Stream& stream) {
    if (record->capture != nullptr && record->capture->isOpen) {
      if (stream.capture() != nullptr && stream.lastCapture != record->capture) {
        return cudaErrorStreamCaptureMerge;
      }
      stream.lastCapture = record->capture;
    } else if (stream.capture() == nullptr) {
      context().queues.add(stream.queue, nullptr, record->reached);
    } else if (flags != 0) {
      machine().refuse("a graph that waits for an external event");
    } else if (!record->reached.empty()) {
      return cudaErrorStreamCaptureIsolation;
    }
    return cudaSuccess;
  });
}

cudaError_t beginCapture(cudaStream_t handle, cudaStreamCaptureMode /*mode*/) {
  static std::atomic<uint64_t> lastId = 0;
  return withStream(handle, [&](Stream& stream) {
    if (stream.queue->kind == Queue::Kind::Legacy) return cudaErrorStreamCaptureUnsupported;
    if (stream.capture() != nullptr) return cudaErrorIllegalState;
    stream.lastCapture = std::make_shared<Capture>();
    stream.lastCapture->id = ++lastId;
    stream.lastCapture->origin = &stream;
    return cudaSuccess;
  });
}

cudaError_t endCapture(cudaStream_t handle, cudaGraph_t* out) {
  return withStream(handle, [&](Stream& stream) {
    Capture* capture = stream.capture();
    if (capture == nullptr) return cudaErrorIllegalState;
    if (capture->origin != &stream) return cudaErrorStreamCaptureUnmatched;
    capture->isOpen = false;
    answer(out, capture->isInvalid ? nullptr : context().graphs.add(capture->graph));
    return capture->isInvalid ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
  });
}

cudaError_t isCapturing(cudaStream_t handle, cudaStreamCaptureStatus* out) {
  return withStream(handle, [&](const Stream& stream) {
    const Capture* capture = stream.capture();
    if (capture == nullptr) return answer(out, cudaStreamCaptureStatusNone);
    return answer(out, capture->isInvalid ? cudaStreamCaptureStatusInvalidated
                                          : cudaStreamCaptureStatusActive);
  });
}

constexpr auto kCaptureInfo = [](cudaStream_t handle, cudaStreamCaptureStatus* out,
                                 unsigned long long* id, auto*... details) {
  return withStream(handle, [&](const Stream& stream) {
    if (const Capture* capture = stream.capture()) {
      if (((details != nullptr) || ...)) machine().refuse("code that edits a graph under capture");
      answer(id, capture->id);
    }
    return isCapturing(handle, out);
  });
};

}  // namespace

std::span<const ApiRow> streamFunctions() {
  static const ApiRow kRows[] = {
      CUDAMEM_API(cudaStreamCreate, kCreateStream),
      CUDAMEM_API(cudaStreamCreateWithFlags, kCreateStream),
      CUDAMEM_API(cudaStreamCreateWithPriority, createStream),
      CUDAMEM_API(cudaStreamDestroy, kDestroyStream),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaStreamSynchronize, kWaitForStream),
      CUDAMEM_API(cudaStreamQuery, kQueryStream),
      CUDAMEM_API(cudaStreamGetFlags, kStreamFlags),
      CUDAMEM_API(cudaStreamGetPriority, kStreamPriority),
      CUDAMEM_API(cudaStreamGetId, kStreamId),
      CUDAMEM_API(cudaStreamGetDevice, kStreamDevice),
      CUDAMEM_API(cudaStreamSetAttribute, kIgnore),
      CUDAMEM_API(cudaStreamWaitEvent, streamWaitEvent),
      CUDAMEM_API(cudaStreamAddCallback, addCallback),
      CUDAMEM_API(cudaLaunchHostFunc, launchHostFunction),

      CUDAMEM_API(cudaEventCreate, kCreateEvent),
      CUDAMEM_API(cudaEventCreateWithFlags, kCreateEvent),
      CUDAMEM_API(cudaEventDestroy, kDestroyEvent),
      CUDAMEM_API(cudaEventRecord, kRecordEvent),
      CUDAMEM_API(cudaEventRecordWithFlags, kRecordEvent),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaEventSynchronize, kWaitForEvent),
      CUDAMEM_API(cudaEventQuery, kQueryEvent),
      CUDAMEM_API(cudaEventElapsedTime, elapsedTime),

      CUDAMEM_API(cudaStreamBeginCapture, beginCapture),
      CUDAMEM_API(cudaStreamEndCapture, endCapture),
      CUDAMEM_API(cudaStreamIsCapturing, isCapturing),
      CUDAMEM_API(cudaStreamGetCaptureInfo, kCaptureInfo),
      CUDAMEM_API(cudaThreadExchangeStreamCaptureMode, kIgnore),
  };
  return kRows;
}

}  // namespace cudamem::cpu
