// Launches the program's kernels, each in the variant that suits its arguments.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "core/allocator.h"
#include "core/contexts.h"
#include "core/function_ref.h"
#include "core/hang_watch.h"
#include "core/launch_plan.h"
#include "core/waiter.h"

namespace cudamem::core {

struct LaunchRequest {
  const void* kernel = nullptr;
  proof::LaunchShape shape{};
  StreamHandle stream = kLegacyStream;
  void** params = nullptr;
  std::span<std::byte> packedParams;  // cuLaunchKernel's other way of passing them.
  bool isCooperative = false;
  bool isOrdinary = false;  // A cudaLaunchKernel, which asks for nothing but the above.
};

// Makes the real call with another kernel and, unless they are null, other parameters.
using Issue = FunctionRef<Status(const void* kernel, void** params)>;

// Thread-safe.
class Launcher {
 public:
  Launcher(Process& process, Contexts& contexts, Allocator& allocator, Waiter& waiter,
           HangWatch& hangs);

  // Returns what CUDA would have without the sanitizer.
  Status launch(const HostCall& call, const LaunchRequest& request, Issue issue);
  // For a kernel that was called like a function. `call` is the one in its stub that found out.
  void reportUnconfigured(const HostCall& call);

  // Readies a kernel that a graph's node will run under its own name.
  void addGraphNode(const HostCall& call, const LaunchRequest& request);
  Status launchGraph(const HostCall& call, const void* graph, StreamHandle stream,
                     FunctionRef<Status()> issue);

  // For launches that unchecked code is about to make, and that we can only get ready for.
  void expectLaunch(const LaunchRequest& request);
  void expectGraph(const void* graph, StreamHandle stream);

  // The kernel behind a handle, loaded. Null if CUDA does not know the handle.
  struct Found {
    Context* context = nullptr;
    Kernel* kernel = nullptr;
  };
  Found findKernel(const HostCall& call, const void* handle);
  // For calls that a program makes to have a kernel loaded before it is needed.
  Found preload(const HostCall& call, const void* handle);

 private:
  class Attempt;

  Status launchKnown(const HostCall& call, const LaunchRequest& request, Found found, Issue issue);
  Status runGraph(const void* graph, Launch& launch, bool mayWait, FunctionRef<Status()> issue);
  void reportFailure(const HostCall& call, const LaunchRequest& request, Found found,
                     Status status);

  Process& process_;
  Contexts& contexts_;
  Allocator& allocator_;
  Waiter& waiter_;
  HangWatch& hangs_;
  std::atomic<bool> graphsMayWait_ = false;  // Some graph has a kernel that may.
};

}  // namespace cudamem::core
