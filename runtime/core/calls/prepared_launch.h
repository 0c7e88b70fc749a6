// Chooses a launch's variant and its arguments. The result is a value, which a stream or a graph's
// node can then be given.
#pragma once

#include <boost/container/small_vector.hpp>

#include "core/kernels/launch_plan.h"
#include "core/memory/graph_frees.h"
#include "core/state/waiter.h"

namespace cudamem::core {

struct LaunchRequest {
  const void* kernel = nullptr;
  proof::LaunchShape shape{};
  StreamHandle stream = kLegacyStream;
  void** params = nullptr;
  std::span<std::byte> packedParams;  // cuLaunchKernel's other way of passing them.
  bool isCooperative = false;
  bool isOrdinary = false;  // A cudaLaunchKernel, which asks for nothing but the above.
  // For a node, its graph's frees and itself.
  const GraphFrees* frees = nullptr;
  const void* node = nullptr;
};

enum class Choice : uint8_t {
  AnyVariant,
  AnyForNode,     // For a graph's node that is changed again whenever one of its roots is.
  SelfContained,  // For any other node, in which bounds would go stale.
  Described,      // For a node whose graph is still being built. Loads no code.
  OriginalOnly,   // The launch is made with the program's own handle, whatever that runs.
};

struct PreparedLaunch {
  template <class T>
  using List = boost::container::small_vector<T, 24>;

  LaunchPlan plan;
  List<void*> params;  // They point into the request's.
  List<Root> roots;

  // What to launch a variant that takes bounds with. It lasts until this is changed or moved.
  void** paramsWithBounds(const Kernel& kernel, abi::LaunchHeader header);
  // The last of those, or nothing.
  [[nodiscard]] const List<abi::Bounds>& added() const { return added_; }

 private:
  List<abi::Bounds> added_;
};

// Thread-safe.
class LaunchPlanner {
 public:
  LaunchPlanner(const Options& options, AddressSpace& memory, const Contexts& contexts,
                Waiter& waiter)
      : options_(options), memory_(memory), contexts_(contexts), waiter_(waiter) {}

  struct Subject {
    ContextState& context;
    Kernel& kernel;
    const LaunchRequest& request;
    const StreamInfo& stream;
  };
  // Brings memory that the arguments point to, and that we have not seen, into the map.
  [[nodiscard]] PreparedLaunch prepare(const Subject& subject, Choice choice) const;

 private:
  [[nodiscard]] Shortcuts shortcutsIn(ContextState& context) const;
  [[nodiscard]] bool canRun(const Subject& subject, Variant variant, Choice choice) const;
  void resolveRoots(const Subject& subject, Viewer viewer, PreparedLaunch& prepared) const;
  [[nodiscard]] bool confirm(std::span<const Root> roots) const;

  const Options& options_;
  AddressSpace& memory_;
  const Contexts& contexts_;
  Waiter& waiter_;
};

}  // namespace cudamem::core
