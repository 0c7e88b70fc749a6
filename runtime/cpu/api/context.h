// The state behind the runtime API: one device, with one context at a time.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

#include "backend/backend.h"
#include "cpu/api/handles.h"
#include "cpu/api/modules.h"
#include "cpu/api/work_queues.h"

namespace cudamem::cpu {

struct GraphNode {
  cudaGraphNodeType type;
  Work work;
  abi::AddressRange memory{};  // What it allocates or frees.
  std::vector<const GraphNode*> after;
};

struct Graph {
  std::vector<std::shared_ptr<GraphNode>> nodes;
};

// A graph's nodes as they were, in an order that meets their dependencies.
struct GraphExec {
  struct Step {
    const GraphNode* node;
    Work work;
  };
  std::shared_ptr<const std::vector<Step>> steps;
};

// Work goes into the graph in the order of the calls, each node after the one before.
struct Capture {
  uint64_t id;
  const void* origin;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::atomic<bool> isOpen = true;
  std::atomic<bool> isInvalid = false;
};

struct Stream {
  uint64_t id;
  std::shared_ptr<Queue> queue;
  int priority = 0;
  std::shared_ptr<Capture> lastCapture;

  // Null unless the stream is being captured.
  [[nodiscard]] Capture* capture() const {
    return lastCapture != nullptr && lastCapture->isOpen ? lastCapture.get() : nullptr;
  }
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;

  // Of the latest cudaEventRecord. Empty before the first.
  struct Record {
    Markers reached;
    std::shared_ptr<Time> time;
    std::shared_ptr<Capture> capture;
  };

  unsigned flags = 0;
  std::mutex mutex;
  Record record;
};

// There is one, and it is never destroyed. As in CUDA, a graph and a stream that is being captured
// are for one thread at a time; all else is thread-safe.
class EmulatedContext {
 public:
  [[nodiscard]] core::ContextId id() const { return id_; }
  // Waits for all work, frees everything and takes a new id.
  void reset();

  std::shared_ptr<Stream> newStream(unsigned flags, int priority);
  // Null for an invalid handle. A null handle means the default of the call that is being made.
  std::shared_ptr<Stream> stream(cudaStream_t handle);
  GraphNode& addNode(Graph& graph, GraphNode node);

  // Queues the work, or adds it to the stream's capture.
  cudaError_t submit(cudaStream_t handle, cudaGraphNodeType type, Work work,
                     abi::AddressRange memory = {});
  // These give the machine's fault if it has one, and cudaErrorNotReady if the time runs out.
  cudaError_t wait(const Markers& markers, std::optional<std::chrono::milliseconds> limit = {});
  cudaError_t waitForStream(cudaStream_t handle,
                            std::optional<std::chrono::milliseconds> limit = {});
  cudaError_t waitForAll(std::optional<std::chrono::milliseconds> limit = {});

  Modules modules;
  WorkQueues queues;
  Handles<cudaStream_t, Stream> streams;
  Handles<cudaEvent_t, Event> events;
  Handles<cudaGraph_t, Graph> graphs;
  Handles<cudaGraphNode_t, GraphNode> nodes;
  Handles<cudaGraphExec_t, GraphExec> graphExecs;

 private:
  std::atomic<core::ContextId> id_ = 1;
  std::atomic<uint64_t> lastStreamId_ = 1;
  const std::shared_ptr<Stream> legacy_ =
      std::make_shared<Stream>(Stream{1, std::make_shared<Queue>(Queue::Kind::Legacy)});
};

EmulatedContext& context();

inline constexpr std::chrono::milliseconds kNoWait{0};

}  // namespace cudamem::cpu
