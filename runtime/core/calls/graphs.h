// The program's executable graphs, and their launches.
//
// A rewritten kernel is in a graph's node only while that is being instantiated, so a program that
// reads or patches its nodes sees its own functions and arguments.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "backend/backend.h"
#include "core/calls/launcher.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/memory/graph_memory.h"
#include "core/stacks/call_stack.h"
#include "core/streams/stream_order.h"

namespace cudamem::core {

// What we know of one executable graph.
struct Graph {
  GraphMemory::Plan memory;
  // The nodes that are counted at each launch.
  std::map<const void*, Launcher::NodePlan> nodes;
  std::map<std::pair<KernelFacts*, const char*>, uint64_t> counts;  // By why they are unchecked.
};

// Thread-safe.
class Graphs {
 public:
  struct Parts {
    Backend& backend;
    StackDepot& stacks;
    AddressSpace& memory;
    StreamOrder& order;
    LaunchLog& launches;
    GraphMemory& graphMemory;
    const Rewriter* rewriter;
  };

  Graphs(const Parts& parts, Contexts& contexts, Launcher& launcher, Waiter& waiter,
         HangWatch& hangs)
      : parts_(parts), contexts_(contexts), launcher_(launcher), waiter_(waiter), hangs_(hangs) {}

  using Real = FunctionRef<Status()>;
  // Around a call that instantiates or updates `*exec` from `graph`.
  Status define(const HostCall& call, const void* const* exec, const void* graph, Real real);
  // Around one that gives a child of `exec` the parameters of `graph`.
  Status changeChild(const HostCall& call, const void* exec, const void* graph, Real real);
  // Around one that gives a node of `exec` this kernel. `real` gets the kernel to use in its place.
  Status changeNode(const HostCall& call, const void* exec, const void* node,
                    const LaunchRequest& request, FunctionRef<Status(const void* kernel)> real);
  void destroy(const void* exec);
  // The driver names a conditional node's bodies only as it makes the node.
  void addBodies(const void* node, std::vector<const void*> graphs);

  Status launch(const HostCall& call, const void* exec, StreamHandle stream,
                FunctionRef<Status()> issue);

 private:
  Status withOurKernels(const HostCall& call, const void* graph, Graph& defined, Real real);
  [[nodiscard]] std::vector<KernelNode> kernelNodesWithin(const void* graph) const;
  void store(const void* exec, Graph graph);
  [[nodiscard]] std::shared_ptr<const Graph> find(const void* exec) const;
  Status run(const Graph& graph, Launch& launch, bool mayWait, FunctionRef<Status()> issue);

  const Parts parts_;
  Contexts& contexts_;
  Launcher& launcher_;
  Waiter& waiter_;
  HangWatch& hangs_;
  mutable std::mutex mutex_;
  std::map<const void*, std::shared_ptr<const Graph>> graphs_;
  std::map<const void*, std::vector<const void*>> bodies_;
};

}  // namespace cudamem::core
