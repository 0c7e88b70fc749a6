// The program's executable graphs, and their launches.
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
  };

  Graphs(const Parts& parts, Contexts& contexts, const Launcher& launcher, Waiter& waiter,
         HangWatch& hangs)
      : parts_(parts), contexts_(contexts), launcher_(launcher), waiter_(waiter), hangs_(hangs) {}

  // After `exec` was instantiated or updated from `graph`.
  void define(const void* exec, const void* graph);
  Status launch(const HostCall& call, const void* exec, StreamHandle stream,
                FunctionRef<Status()> issue);

 private:
  [[nodiscard]] std::shared_ptr<const Graph> find(const void* exec) const;
  Status run(const Graph& graph, Launch& launch, bool mayWait, FunctionRef<Status()> issue);

  const Parts parts_;
  Contexts& contexts_;
  const Launcher& launcher_;
  Waiter& waiter_;
  HangWatch& hangs_;
  mutable std::mutex mutex_;
  std::map<const void*, std::shared_ptr<const Graph>> graphs_;
};

}  // namespace cudamem::core
