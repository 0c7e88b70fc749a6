#include "core/calls/graph_kernels.h"

#include <algorithm>

#include "core/calls/entered_context.h"

namespace cudamem::core {
namespace {

constexpr char kUnknown[] = "the driver does not say what it runs";

std::vector<void*> pointersTo(const std::vector<std::vector<std::byte>>& values) {
  std::vector<void*> pointers;
  pointers.reserve(values.size() + 1);
  for (const auto& value : values) pointers.push_back(const_cast<std::byte*>(value.data()));
  return pointers;
}

// What a node runs as the program made it.
LaunchPlan planAsMade(const Kernel& kernel, const char* whyNotOurs) {
  return {Variant::Original, kernel.isSelfContained(), whyNotOurs};
}

}  // namespace

GraphKernels::~GraphKernels() {
  parts_.memory.with([&](AllocationMap& map) {
    for (const auto& [address, watched] : watched_) map.watched().remove(address);
  });
}

GraphKernels::Node GraphKernels::describe(const HostCall& call, KernelNode made,
                                          const LaunchRequest& request) {
  const auto [context, kernel] = request.kernel != nullptr && call.canBeAltered()
                                     ? parts_.launcher.findKernel(call, request.kernel)
                                     : Launcher::Found();
  Node node{.made = made};
  if (kernel == nullptr) {
    node.plan = {Variant::Original, true, kUnknown};
    if (parts_.seesEveryKernel) node.counted = &parts_.launches.addKernel("a graph's node", {}, {});
    return node;
  }
  if (parts_.seesEveryKernel && !kernel->isSelfContained()) node.counted = kernel->facts;
  node.plan = planAsMade(*kernel, kernel->whyUnchecked);
  const PreparedLaunch prepared =
      parts_.launcher.prepareNode({context, kernel}, request, Choice::Described);
  if (prepared.plan.whyUnchecked != nullptr) {
    node.plan.whyUnchecked = prepared.plan.whyUnchecked;
    return node;
  }
  node.context = context->id();
  node.kernel = kernel;
  node.made.kernel = kernel->code(Variant::Original).function.driver;
  node.made.shape = request.shape;
  node.packed.assign(request.packedParams.begin(), request.packedParams.end());
  // CUDA restricts what such a kernel may be changed to.
  node.isPinned =
      made.isPatchable && parts_.memory.isObserved() && !kernel->has(abi::kLaunchesKernels);
  for (size_t i = 0; i < kernel->params.size(); ++i) {
    const auto* value = static_cast<const std::byte*>(prepared.params[i]);
    node.values.emplace_back(value, value + kernel->params[i].sizeBytes);
  }
  return node;
}

// Returns whether the node now has other code or parameters than before.
bool GraphKernels::plan(Node& node) {
  const std::shared_ptr<ContextState> context = parts_.contexts.find(node.context);
  if (context == nullptr) return false;
  const EnteredContext entered(parts_.backend, node.made);
  const Kernel& kernel = *node.kernel;
  std::vector<void*> params = pointersTo(node.values);
  PreparedLaunch prepared =
      parts_.launcher.prepareNode({context.get(), node.kernel},
                                  {.shape = node.made.shape,
                                   .params = params.data(),
                                   .isCooperative = node.made.isCooperative,
                                   .frees = node.isPinned ? &frees_ : nullptr,
                                   .node = node.made.node},
                                  node.isPinned ? Choice::AnyForNode : Choice::SelfContained);
  LaunchPlan& chosen = prepared.plan;
  if (chosen.whyUnchecked != nullptr) chosen = planAsMade(kernel, chosen.whyUnchecked);
  if (kernel.isOriginal(chosen.variant)) chosen.variant = Variant::Original;
  if (abi::infoOf(chosen.variant).takesBounds) {
    prepared.paramsWithBounds(
        kernel, {abi::makeLaunchTag(kernel.facts->info.kernelId, 0), context->fastDirectory()});
  }
  const bool differs =
      chosen.variant != node.plan.variant || !std::ranges::equal(prepared.added(), node.added);
  node.plan = chosen;
  node.added.assign(prepared.added().begin(), prepared.added().end());
  node.roots.clear();
  for (const Root& root : prepared.roots) {
    if (node.isPinned && root.address >= abi::kNullPageBytes) node.roots.push_back(root.address);
  }
  return differs;
}

Status GraphKernels::write(const Node& node, const void* exec) const {
  std::vector<void*> params = pointersTo(node.values);
  if (!node.added.empty()) params.push_back(const_cast<abi::Bounds*>(node.added.data()));
  KernelNode ours = node.made;
  ours.kernel = node.kernel->code(node.plan.variant).function.driver;
  ours.params = params.data();
  return parts_.backend.changeNode(ours, exec);
}

// A node that works without checks must work with them, if need be by going without.
void GraphKernels::install(const void* exec, Node& node) {
  if (node.kernel == nullptr || !plan(node) || write(node, exec) == kSuccess) return;
  node.isPinned = false;
  if (plan(node) && write(node, exec) == kSuccess) return;
  node.plan = planAsMade(*node.kernel, "CUDA refused its checked variant in a graph");
  node.added.clear();
  write(node, exec);
}

void GraphKernels::account(const Node& node, int change) {
  if (node.counted != nullptr) counts_[{node.counted, node.plan.whyUnchecked}] += change;
  if (node.isPinned) pinnedNodes_ += change;
  if (node.plan.readsTable) tableReaders_ += change;
  parts_.memory.with([&](AllocationMap& map) {
    for (const uint64_t address : node.roots) {
      const size_t before = watched_[address].uses;
      watched_[address].uses += change;
      if (before == 0) map.watched().add(address);
      if (before + change != 0) continue;
      map.watched().remove(address);
      watched_.erase(address);
    }
  });
}

void GraphKernels::store(Node node) {
  // First, so that roots which stay are watched throughout.
  account(node, 1);
  Node& known = nodes_[node.made.node];
  account(known, -1);
  known = std::move(node);
}

void GraphKernels::place(const void* exec, Node node) {
  install(exec, node);
  store(std::move(node));
}

Status GraphKernels::define(const HostCall& call, const void* const* exec,
                            std::span<const KernelNode> nodes, Pinning pinning,
                            FunctionRef<Status()> real) {
  Backend& backend = parts_.backend;
  std::vector<Node> pinned;
  for (KernelNode made : nodes) {
    const EnteredContext entered(backend, made);
    // A patch names a function, and CUDA takes the context from that: never a green one.
    made.isPatchable &= backend.describeStream(kLegacyStream).scope == backend.currentContext();
    Node node = describe({.name = call.name, .api = Api::Driver}, made,
                         {.kernel = made.kernel,
                          .shape = made.shape,
                          .params = made.params,
                          .packedParams = made.packedParams});
    if (node.isPinned && (pinning == Pinning::ByPatch || made.mayBeLent)) {
      pinned.push_back(std::move(node));
    } else {
      place(nullptr, std::move(node));
    }
  }
  const Status status = real();
  for (const KernelNode& made : nodes) {
    const auto changed = nodes_.find(made.node);
    if (changed == nodes_.end() || changed->second.plan.variant == Variant::Original) continue;
    std::vector<void*> params = pointersTo(changed->second.values);
    KernelNode own = made;
    own.params = made.params != nullptr ? params.data() : nullptr;
    own.packedParams = changed->second.packed;
    backend.changeNode(own, nullptr);
  }
  if (status != kSuccess) return status;
  for (Node& node : pinned) place(*exec, std::move(node));
  return kSuccess;
}

void GraphKernels::changeNode(const HostCall& call, const void* exec, const void* node,
                              const LaunchRequest& request) {
  const auto known = nodes_.find(node);
  place(exec,
        describe(call, known != nodes_.end() ? known->second.made : KernelNode{node}, request));
  // It may have seen them otherwise than the last refresh did.
  for (const uint64_t address : nodes_.at(node).roots) watched_.at(address).root.reset();
}

// Only an unchecked one changes the counts: all become doubtful.
void GraphKernels::changeChild(const GraphKernels& child) {
  hasUnknownNodes_ = true;
  if (std::ranges::none_of(child.counts_,
                           [](const auto& count) { return count.first.second != nullptr; }))
    return;
  for (const auto& [handle, known] : nodes_) {
    if (known.made.isPatchable || known.plan.whyUnchecked != nullptr) continue;
    Node node = known;
    node.plan.whyUnchecked = "an update of a child graph may have replaced it";
    store(std::move(node));
  }
}

// In order.
std::vector<uint64_t> GraphKernels::takeChangedRoots() {
  std::vector<uint64_t> addresses;
  parts_.memory.with([&](AllocationMap& map) {
    for (const auto& [address, watched] : watched_) {
      if (map.watched().hasChangedSince(address, generation_)) addresses.push_back(address);
    }
    generation_ = map.watched().generation();
  });
  // Memory often comes back as it was, as a graph's own does for each replay.
  std::erase_if(addresses, [&](uint64_t address) {
    const Root root = parts_.memory.resolve(address, {}, Viewer::Graph);
    return std::exchange(watched_.at(address).root, root) == root;
  });
  return addresses;
}

void GraphKernels::refresh(const void* exec) {
  if (!hasPinnedNodes()) return;
  if (!parts_.memory.isObserved()) return unpin(exec);
  if (generation_ == parts_.memory.map().watched().generation()) return;
  const std::vector<uint64_t> changed = takeChangedRoots();
  if (changed.empty()) return;
  for (const auto& [handle, node] : nodes_) {
    if (std::ranges::any_of(
            node.roots, [&](uint64_t root) { return std::ranges::binary_search(changed, root); }))
      place(exec, node);
  }
}

void GraphKernels::unpin(const void* exec, const void* node) {
  for (auto& [handle, known] : nodes_) {
    if (node != nullptr && handle != node) continue;
    known.made.isPatchable = false;
    if (!known.isPinned) continue;
    Node loose = known;
    loose.isPinned = false;
    place(exec, std::move(loose));
  }
}

void GraphKernels::countReplay() const {
  for (const auto& [kernel, count] : counts_) {
    const auto [facts, whyUnchecked] = kernel;
    (whyUnchecked == nullptr ? facts->checkedLaunches : facts->uncheckedLaunches) += count;
    if (whyUnchecked != nullptr && count != 0) facts->whyUnchecked = whyUnchecked;
  }
}

}  // namespace cudamem::core
