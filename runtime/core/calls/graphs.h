// The program's executable graphs, and their launches.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "backend/backend.h"
#include "core/calls/graph_kernels.h"
#include "core/calls/launcher.h"
#include "core/calls/stack_copies.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/memory/graph_memory.h"
#include "core/stacks/call_stack.h"
#include "core/streams/stream_order.h"

namespace cudamem::core {

// Thread-safe.
class Graphs {
 public:
  struct Parts {
    GraphKernels::Parts kernels;
    StackDepot& stacks;
    StreamOrder& order;
    GraphMemory& graphMemory;
    StackCopies& stackCopies;
  };

  Graphs(const Parts& parts, Waiter& waiter, HangWatch& hangs)
      : parts_(parts), waiter_(waiter), hangs_(hangs) {}

  using Real = FunctionRef<Status()>;
  enum class LaunchedBy : uint8_t { Host, HostOrDevice };
  // Around a call that instantiates `*exec` from `graph`, and one that updates it.
  Status instantiate(const HostCall& call, const void* const* exec, const void* graph,
                     LaunchedBy launchedBy, Real real);
  Status update(const HostCall& call, const void* exec, const void* graph, Real real);
  // Around one that gives a child of `exec` the parameters of `graph`.
  Status changeChild(const HostCall& call, const void* exec, const void* graph, Real real);
  // After one that gave a node of `exec` this kernel, and one that may have changed a copy.
  void changeNode(const HostCall& call, const void* exec, const void* node,
                  const LaunchRequest& request);
  void changeCopy(const void* exec);
  // For a call that gives the program pointers to a node's own parameters.
  void noteLentParams() { hasLentParams_ = true; }
  // The driver names a conditional node's bodies only as it makes the node.
  void addBodies(const void* node, std::vector<const void*> graphs);

  // Around the calls that destroy these. CUDA patches an executable graph only by the nodes that it
  // came from, so a graph is kept for as long as they are pinned.
  Status destroyExec(const void* exec, Real real);
  Status destroyGraph(const HostCall& call, const void* graph, Real real);
  void beforeNodeIsDestroyed(const void* node);

  Status launch(const HostCall& call, const void* exec, StreamHandle stream, Real issue);

 private:
  using Pinning = GraphKernels::Pinning;

  // The graph that an executable one was instantiated from.
  struct Origin {
    Origin(Backend& itsBackend, const void* handle) : backend(itsBackend), graph(handle) {}
    ~Origin() {
      if (isAbandoned) backend.destroyGraph(graph);
    }
    Origin(const Origin&) = delete;
    Origin& operator=(const Origin&) = delete;

    Backend& backend;
    const void* const graph;
    bool isAbandoned = false;  // By the program.
  };
  struct Graph {
    Graph(const GraphKernels::Parts& parts, const GraphMemoryUse& use)
        : memory(GraphMemory::planFor(use)), kernels(parts, GraphFrees(use)) {}

    const GraphMemory::Plan memory;
    std::shared_ptr<Origin> origin;  // Null if no node can be pinned. Guarded by Graphs::mutex_.
    std::mutex mutex;                // For the rest.
    GraphKernels kernels;
    std::vector<StackCopy> stackCopies;
  };

  Status define(const HostCall& call, const void* const* exec, const void* graph,
                std::shared_ptr<Origin> origin, Pinning pinning, Real real);
  [[nodiscard]] std::vector<KernelNode> kernelNodesWithin(const void* graph, bool mayPin) const;
  [[nodiscard]] std::shared_ptr<Origin> originOf(const void* graph) const;
  void store(const void* exec, std::shared_ptr<Graph> graph);
  [[nodiscard]] std::shared_ptr<Graph> find(const void* exec) const;
  void unpin(const Origin* origin, const void* node);
  Status run(const void* exec, Launch& launch, bool mayWait, Real issue);

  const Parts parts_;
  Waiter& waiter_;
  HangWatch& hangs_;
  std::atomic<bool> hasDeviceLaunches_ = false;
  std::atomic<bool> hasLentParams_ = false;
  mutable std::mutex mutex_;
  std::map<const void*, std::shared_ptr<Graph>> graphs_;
  std::map<const void*, std::vector<const void*>> bodies_;
};

}  // namespace cudamem::core
