#include "core/calls/graphs.h"

#include <algorithm>
#include <list>

#include "core/state/table_read.h"

namespace cudamem::core {

void Graphs::addBodies(const void* node, std::vector<const void*> graphs) {
  const std::lock_guard lock(mutex_);
  bodies_[node] = std::move(graphs);
}

std::vector<KernelNode> Graphs::kernelNodesWithin(const void* graph, bool mayPin) const {
  std::vector<KernelNode> nodes;
  for (KernelNode& node : parts_.kernels.backend.kernelNodesOf(graph)) {
    node.isPatchable &= mayPin;
    std::vector<const void*> bodies;
    if (const std::lock_guard lock(mutex_); node.kernel == nullptr && bodies_.contains(node.node))
      bodies = bodies_.at(node.node);
    if (bodies.empty()) nodes.push_back(node);
    for (const void* body : bodies)
      std::ranges::copy(kernelNodesWithin(body, /*mayPin=*/false), std::back_inserter(nodes));
  }
  return nodes;
}

Status Graphs::define(const HostCall& call, const void* const* exec, const void* graph,
                      std::shared_ptr<Origin> origin, Pinning pinning, Real real) {
  Backend& backend = parts_.kernels.backend;
  const GraphMemoryUse use = graph != nullptr ? backend.describeGraph(graph) : GraphMemoryUse();
  const auto defined = std::make_shared<Graph>(parts_.kernels, use);
  const bool isSeen = call.canBeAltered() && graph != nullptr;
  if (!isSeen) defined->kernels.expectUnknownNodes();
  const Status status = defined->kernels.define(
      call, exec, isSeen ? kernelNodesWithin(graph, origin != nullptr) : std::vector<KernelNode>(),
      pinning, real);
  if (status != kSuccess) return status;
  if (defined->kernels.hasPinnedNodes()) defined->origin = std::move(origin);
  defined->stackCopies = parts_.stackCopies.take(use.copied);
  store(*exec, defined);
  return kSuccess;
}

std::shared_ptr<Graphs::Origin> Graphs::originOf(const void* graph) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [exec, known] : graphs_) {
    if (known->origin != nullptr && known->origin->graph == graph) return known->origin;
  }
  return nullptr;
}

Status Graphs::instantiate(const HostCall& call, const void* const* exec, const void* graph,
                           LaunchedBy launchedBy, Real real) {
  // We do not hear of a launch from the device.
  if (launchedBy == LaunchedBy::HostOrDevice) {
    hasDeviceLaunches_ = true;
    return define(call, exec, graph, nullptr, Pinning::ByPatch, real);
  }
  std::shared_ptr<Origin> origin = originOf(graph);
  if (origin == nullptr) origin = std::make_shared<Origin>(parts_.kernels.backend, graph);
  const bool mayBeLent = hasLentParams_ || !parts_.kernels.memory.isComplete();
  return define(call, exec, graph, std::move(origin),
                mayBeLent ? Pinning::ByPatch : Pinning::AtOnce, real);
}

// Only CUDA knows which of the old nodes those of another graph stand for.
Status Graphs::update(const HostCall& call, const void* exec, const void* graph, Real real) {
  std::shared_ptr<Origin> origin = originOf(graph);
  if (const auto known = find(exec); known == nullptr || known->origin != origin) origin = nullptr;
  return define(call, &exec, graph, std::move(origin), Pinning::ByPatch, real);
}

Status Graphs::changeChild(const HostCall& call, const void* exec, const void* graph, Real real) {
  GraphKernels child(parts_.kernels, {});
  const Status status = child.define(
      call, &exec,
      call.canBeAltered() ? kernelNodesWithin(graph, /*mayPin=*/false) : std::vector<KernelNode>(),
      Pinning::ByPatch, real);
  if (const auto known = status == kSuccess ? find(exec) : nullptr) {
    const std::lock_guard lock(known->mutex);
    known->kernels.changeChild(child);
    known->stackCopies.clear();
  }
  return status;
}

void Graphs::changeNode(const HostCall& call, const void* exec, const void* node,
                        const LaunchRequest& request) {
  if (const auto known = find(exec)) {
    const std::lock_guard lock(known->mutex);
    known->kernels.changeNode(call, exec, node, request);
  }
}

void Graphs::changeCopy(const void* exec) {
  if (const auto known = find(exec)) {
    const std::lock_guard lock(known->mutex);
    known->stackCopies.clear();
  }
}

Status Graphs::destroyExec(const void* exec, Real real) {
  // Before its handle can be used again, but its origin goes after it.
  const std::shared_ptr<Graph> known = find(exec);
  store(exec, nullptr);
  return real();
}

Status Graphs::destroyGraph(const HostCall& call, const void* graph, Real real) {
  const std::shared_ptr<Origin> origin = originOf(graph);
  if (origin == nullptr) return real();
  if (call.canBeAltered()) {
    origin->isAbandoned = true;
    return kSuccess;
  }
  unpin(origin.get(), nullptr);
  return real();
}

void Graphs::beforeNodeIsDestroyed(const void* node) { unpin(nullptr, node); }

// All nodes that came from `origin`, or else the one node.
void Graphs::unpin(const Origin* origin, const void* node) {
  std::vector<std::pair<const void*, std::shared_ptr<Graph>>> users;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [exec, known] : graphs_) {
      if (known->origin == nullptr || (origin != nullptr && known->origin.get() != origin))
        continue;
      users.emplace_back(exec, known);
      if (origin != nullptr) known->origin = nullptr;
    }
  }
  for (const auto& [exec, known] : users) {
    const std::lock_guard lock(known->mutex);
    known->kernels.unpin(exec, node);
  }
}

void Graphs::store(const void* exec, std::shared_ptr<Graph> graph) {
  const std::lock_guard lock(mutex_);
  graphs_[exec].swap(graph);  // The old one goes after the lock does.
  if (graphs_[exec] == nullptr) graphs_.erase(exec);
}

std::shared_ptr<Graphs::Graph> Graphs::find(const void* exec) const {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(exec);
  return found != graphs_.end() ? found->second : nullptr;
}

Status Graphs::launch(const HostCall& call, const void* exec, StreamHandle stream, Real issue) {
  Launch launch{.stack = parts_.stacks.capture(call),
                .stream = parts_.kernels.backend.describeStream(stream)};
  if (launch.stream.captureId != 0) return issue();
  // We may not have seen the nodes of a graph that we only watch.
  const Status status =
      run(exec, launch, parts_.kernels.launcher.graphsMayWait() || !call.canBeAltered(), issue);
  const std::shared_ptr<ContextState> context = parts_.kernels.contexts.find(launch.stream.context);
  if (status == kSuccess && context != nullptr) waiter_.afterLaunch(*context, launch.stream);
  return status;
}

Status Graphs::run(const void* exec, Launch& launch, bool mayWait, Real issue) {
  const auto& [backend, memory, launches, contexts, launcher, seesEveryKernel] = parts_.kernels;
  std::shared_ptr<Graph> graph = find(exec);
  if (graph == nullptr) {
    graph = std::make_shared<Graph>(parts_.kernels, GraphMemoryUse());
    graph->kernels.expectUnknownNodes();
  }
  launch.kernel = &launches.graph();
  launch.isChecked = true;
  memory.checkObserver();
  memory.confirmLearned();
  parts_.graphMemory.beforeLaunch(graph->memory, launches.count());
  launches.add(launch);

  const std::lock_guard lock(graph->mutex);
  graph->kernels.refresh(exec);
  for (const StackCopy& copy : graph->stackCopies) parts_.stackCopies.reportIfGone(copy, launch);
  // A fault may lie in another mapping.
  const bool readsTable =
      graph->kernels.readsTable() || hasDeviceLaunches_ || memory.map().hasMappings();

  // Each node runs in the context that it was made in, whichever is current now.
  const auto all = contexts.all();
  std::list<TableRead> tableReads;
  std::optional<HangWatch::Scope> watched;
  for (const std::shared_ptr<ContextState>& context : *all) {
    context->provisions().applyStackLimit();
    context->textures().refresh();
    if (readsTable) tableReads.emplace_back(contexts, *context, launch, /*knowsItsNumber=*/false);
    if (context->id() == launch.stream.context) watched.emplace(hangs_, *context, launch);
  }
  if (const Status status = issue(); status != kSuccess) return status;

  // Only a call gives a new thread its context.
  if (launch.stream.id == 0) launch.stream = backend.describeStream(launch.stream.handle);
  parts_.order.assumeOrdered();  // Its nodes may wait for events.
  launch.point =
      parts_.order.enqueue(launch.stream, {.isKernel = true,
                                           .mayWait = mayWait,
                                           .isGraph = true,
                                           .readerLaunch = readsTable ? launch.number : 0});
  launches.accepted(launch);
  graph->kernels.countReplay();
  parts_.graphMemory.afterLaunch(graph->memory, launch.stack);
  return kSuccess;
}

}  // namespace cudamem::core
