// Launches the program's kernels, each in the variant that suits its arguments.
#pragma once

#include "backend/backend.h"
#include "core/calls/allocator.h"
#include "core/calls/prepared_launch.h"
#include "core/findings/findings.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/stacks/call_stack.h"
#include "core/state/hang_watch.h"
#include "core/streams/captures.h"
#include "core/streams/stream_order.h"
#include "report/reporter.h"
#include "support/options.h"

namespace cudamem::core {

// Makes the real call with another kernel and, unless they are null, other parameters.
using Issue = FunctionRef<Status(const void* kernel, void** params)>;

// Thread-safe.
class Launcher {
 public:
  struct Parts {
    const Options& options;
    Backend& backend;
    Reporter& reporter;
    StackDepot& stacks;
    AddressSpace& memory;
    StreamOrder& order;
    LaunchLog& launches;
    Findings& findings;
    Captures& captures;
    const std::atomic<bool>& isExiting;
  };

  Launcher(const Parts& parts, Contexts& contexts, Allocator& allocator, Waiter& waiter,
           HangWatch& hangs);

  // Returns what CUDA would have without the sanitizer.
  Status launch(const HostCall& call, const LaunchRequest& request, Issue issue);
  // For a kernel that was called like a function. `call` is the one in its stub that found out.
  void reportUnconfigured(const HostCall& call);
  // Readies a kernel that a graph's node will run.
  void addGraphNode(const HostCall& call, const LaunchRequest& request);
  // Whether some graph has a kernel that may wait.
  [[nodiscard]] bool graphsMayWait() const { return graphsMayWait_; }

  // The kernel behind a handle, loaded. Null if CUDA does not know the handle.
  struct Found {
    ContextState* context = nullptr;
    Kernel* kernel = nullptr;
  };
  Found findKernel(const HostCall& call, const void* handle);
  // For calls that a program makes to have a kernel loaded before it is needed.
  Found preload(const HostCall& call, const void* handle);
  // For a node of an executable graph.
  PreparedLaunch prepareNode(Found found, const LaunchRequest& request, Choice choice);

 private:
  class Issuer;

  Status launchKnown(const HostCall& call, const LaunchRequest& request, Found found, Issue issue);
  PreparedLaunch prepare(Found found, const LaunchRequest& request, Choice choice, Launch& launch);
  void count(const Kernel& kernel, const LaunchPlan& plan, StackId stack);
  void noteInGraph(Found found, const Launch& launch);
  void reportFailure(const HostCall& call, const LaunchRequest& request, Found found,
                     Status status);

  const Parts parts_;
  Contexts& contexts_;
  Allocator& allocator_;
  Waiter& waiter_;
  HangWatch& hangs_;
  const LaunchPlanner planner_;
  std::atomic<bool> graphsMayWait_ = false;
};

}  // namespace cudamem::core
