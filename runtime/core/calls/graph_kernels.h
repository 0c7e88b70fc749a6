// The kernel nodes of one executable graph, and the variant that each runs.
//
// A node is *pinned* if it runs what a launch with its arguments would: proved, or with bounds
// among its parameters. We watch its roots, and patch it before a replay if their memory has
// changed. Any other node runs SelfContained.
//
// A node has our kernel in the program's graph only while that is being instantiated. CUDA runs a
// patched node more slowly, so a pinned one is made so too, unless the program may hold pointers to
// the node's parameters.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/calls/launcher.h"
#include "core/memory/graph_frees.h"

namespace cudamem::core {

// Not thread-safe.
class GraphKernels {
 public:
  struct Parts {
    Backend& backend;
    AddressSpace& memory;
    LaunchLog& launches;
    Contexts& contexts;
    Launcher& launcher;
    bool seesEveryKernel;  // So that those without checks are counted.
  };

  GraphKernels(const Parts& parts, GraphFrees frees) : parts_(parts), frees_(std::move(frees)) {}
  ~GraphKernels();
  GraphKernels(const GraphKernels&) = delete;
  GraphKernels& operator=(const GraphKernels&) = delete;

  enum class Pinning : uint8_t { AtOnce, ByPatch };
  // Around the call that takes the nodes into `*exec`. Pins those that are patchable.
  Status define(const HostCall& call, const void* const* exec, std::span<const KernelNode> nodes,
                Pinning pinning, FunctionRef<Status()> real);
  // After the program has given a node of `exec` this kernel.
  void changeNode(const HostCall& call, const void* exec, const void* node,
                  const LaunchRequest& request);
  // After `child` has replaced some nodes, and we cannot tell which.
  void changeChild(const GraphKernels& child);
  // For when the graph has nodes that we have not seen.
  void expectUnknownNodes() { hasUnknownNodes_ = true; }

  // Before each replay. Costs one load unless memory has changed under a pinned node of some graph.
  void refresh(const void* exec);
  // For when nodes are about to be out of our reach: this one, or for null all.
  void unpin(const void* exec, const void* node = nullptr);
  void countReplay() const;

  [[nodiscard]] bool hasPinnedNodes() const { return pinnedNodes_ != 0; }
  [[nodiscard]] bool readsTable() const { return hasUnknownNodes_ || tableReaders_ != 0; }

 private:
  struct Node {
    KernelNode made;  // As the program made it, without its parameters.
    std::vector<std::vector<std::byte>> values;
    std::vector<std::byte> packed;  // The same, if that is how the program gave them.
    ContextId context = 0;
    Kernel* kernel = nullptr;        // Null if we leave it as it is. It goes with the context.
    KernelFacts* counted = nullptr;  // Null unless each replay counts it.
    bool isPinned = false;

    LaunchPlan plan;
    std::vector<abi::Bounds> added;  // See PreparedLaunch.
    std::vector<uint64_t> roots;     // Those that it rests on.
  };
  struct Watched {
    size_t uses = 0;
    std::optional<Root> root;  // As of the last refresh.
  };

  Node describe(const HostCall& call, KernelNode made, const LaunchRequest& request);
  void place(const void* exec, Node node);
  bool plan(Node& node);
  void install(const void* exec, Node& node);
  void store(Node node);
  void account(const Node& node, int change);
  Status write(const Node& node, const void* exec) const;
  std::vector<uint64_t> takeChangedRoots();

  const Parts parts_;
  const GraphFrees frees_;
  std::map<const void*, Node> nodes_;
  std::map<uint64_t, Watched> watched_;
  uint64_t generation_ = 0;  // Of the watched addresses, at the last refresh.
  std::map<std::pair<KernelFacts*, const char*>, uint64_t> counts_;  // By why they are unchecked.
  size_t pinnedNodes_ = 0;
  size_t tableReaders_ = 0;
  bool hasUnknownNodes_ = false;
};

}  // namespace cudamem::core
