#include "cpu/api/context.h"

#include <utility>

#include "cpu/api/table.h"

namespace cudamem::cpu {

EmulatedContext& context() {
  static auto* const kContext = new EmulatedContext;
  return *kContext;
}

HostThread& hostThread() {
  static constinit thread_local HostThread thread;
  return thread;
}

void EmulatedContext::reset() {
  waitForAll();
  ++id_;
  streams.clear();
  events.clear();
  graphExecs.clear();
  machine().reset();
  modules.resetImages();
}

std::shared_ptr<Stream> EmulatedContext::newStream(unsigned flags, int priority) {
  const auto kind =
      (flags & cudaStreamNonBlocking) != 0 ? Queue::Kind::NonBlocking : Queue::Kind::Blocking;
  return std::make_shared<Stream>(Stream{++lastStreamId_, std::make_shared<Queue>(kind), priority});
}

std::shared_ptr<Stream> EmulatedContext::stream(cudaStream_t handle) {
  if (handle == nullptr) {
    handle = hostThread().usesPerThreadStream ? cudaStreamPerThread : cudaStreamLegacy;
  }
  if (handle == cudaStreamLegacy) return legacy_;
  if (handle != cudaStreamPerThread) return streams.find(handle);
  // Kept by handle, since a thread's destructors run before those of static objects.
  static constinit thread_local cudaStream_t own = nullptr;
  static constinit thread_local core::ContextId ownContext = 0;
  if (std::exchange(ownContext, id()) != id()) own = streams.add(newStream(cudaStreamDefault, 0));
  return streams.find(own);
}

GraphNode& EmulatedContext::addNode(Graph& graph, GraphNode node) {
  nodes.add(graph.nodes.emplace_back(std::make_shared<GraphNode>(std::move(node))));
  return *graph.nodes.back();
}

cudaError_t EmulatedContext::submit(cudaStream_t handle, cudaGraphNodeType type, Work work,
                                    abi::AddressRange memory) {
  const std::shared_ptr<Stream> target = stream(handle);
  if (target == nullptr) return cudaErrorInvalidResourceHandle;
  Capture* capture = target->capture();
  if (capture == nullptr) {
    queues.add(target->queue, std::move(work));
    return cudaSuccess;
  }
  if (capture->isInvalid) return cudaErrorStreamCaptureInvalidated;
  GraphNode node{type, std::move(work), memory};
  if (!capture->graph->nodes.empty()) node.after = {capture->graph->nodes.back().get()};
  addNode(*capture->graph, std::move(node));
  return cudaSuccess;
}

cudaError_t EmulatedContext::wait(const Markers& markers,
                                  std::optional<std::chrono::milliseconds> limit) {
  const bool isDone = queues.wait(markers, limit);
  if (isDone) machine().flushOutput();
  if (const core::Status fault = machine().fault(); fault != core::kSuccess) {
    return static_cast<cudaError_t>(fault);
  }
  return isDone ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t EmulatedContext::waitForStream(cudaStream_t handle,
                                           std::optional<std::chrono::milliseconds> limit) {
  const std::shared_ptr<Stream> target = stream(handle);
  if (target == nullptr) return cudaErrorInvalidResourceHandle;
  if (Capture* capture = target->capture()) {
    capture->isInvalid = true;
    return cudaErrorStreamCaptureUnsupported;
  }
  Markers markers = queues.pending(target->queue.get());
  // A blocking stream's work waits for the legacy stream, but an idle one has nothing to wait for.
  if (target != legacy_) {
    std::erase_if(markers, [&](const Marker& marker) { return marker.queue != target->queue; });
  }
  return wait(markers, limit);
}

cudaError_t EmulatedContext::waitForAll(std::optional<std::chrono::milliseconds> limit) {
  return wait(queues.pending(nullptr), limit);
}

}  // namespace cudamem::cpu
