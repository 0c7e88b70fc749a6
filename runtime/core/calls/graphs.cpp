#include "core/calls/graphs.h"

#include <algorithm>
#include <list>

#include "core/state/table_read.h"

namespace cudamem::core {

namespace {

// A node as the program made it, with parameters that outlast a change of the node.
class SavedNode {
 public:
  SavedNode(const KernelNode& node, const Kernel& kernel) : node_(node) {
    for (const abi::ParamInfo& param : kernel.params) {
      const auto* value = static_cast<const char*>(node.params[params_.size()]);
      params_.push_back(values_.emplace_back(value, value + param.sizeBytes).data());
    }
  }

  KernelNode with(const void* kernel) {
    return {node_.node, kernel != nullptr ? kernel : node_.kernel, node_.context, params_.data(),
            node_.shape};
  }

 private:
  KernelNode node_;
  std::vector<std::vector<char>> values_;
  std::vector<void*> params_;
};

void setNode(Graph& graph, const void* node, Launcher::NodePlan plan) {
  Launcher::NodePlan& known = graph.nodes[node];
  if (known.facts != nullptr) --graph.counts[{known.facts, known.whyUnchecked}];
  known = plan;
  if (plan.facts != nullptr) ++graph.counts[{plan.facts, plan.whyUnchecked}];
}

}  // namespace

void Graphs::addBodies(const void* node, std::vector<const void*> graphs) {
  const std::lock_guard lock(mutex_);
  bodies_[node] = std::move(graphs);
}

std::vector<KernelNode> Graphs::kernelNodesWithin(const void* graph) const {
  std::vector<KernelNode> nodes;
  for (const KernelNode& node : parts_.backend.kernelNodesOf(graph)) {
    std::vector<const void*> bodies;
    if (const std::lock_guard lock(mutex_); node.kernel == nullptr && bodies_.contains(node.node))
      bodies = bodies_.at(node.node);
    if (bodies.empty()) nodes.push_back(node);
    for (const void* body : bodies)
      std::ranges::copy(kernelNodesWithin(body), std::back_inserter(nodes));
  }
  return nodes;
}

Status Graphs::withOurKernels(const HostCall& call, const void* graph, Graph& defined, Real real) {
  Backend& backend = parts_.backend;
  std::list<SavedNode> changed;
  for (const KernelNode& node : call.canBeAltered() && parts_.rewriter != nullptr
                                    ? kernelNodesWithin(graph)
                                    : std::vector<KernelNode>()) {
    if (node.kernel == nullptr) {
      setNode(defined, node.node, launcher_.unknownNode());
      continue;
    }
    const bool hasEntered = backend.enterContext(node.context);
    Launcher::NodePlan plan =
        launcher_.planNode({.name = call.name, .api = Api::Driver},
                           {.kernel = node.kernel, .shape = node.shape, .params = node.params});
    if (plan.kernel != nullptr && plan.whyUnchecked == nullptr) {
      const Function checked = plan.kernel->code(Variant::SelfContained).function;
      if (backend.changeNode(changed.emplace_back(node, *plan.kernel).with(checked.driver)) !=
          kSuccess) {
        plan.whyUnchecked = "CUDA refused its checked variant in a graph";
      }
    }
    if (hasEntered) backend.leaveContext();
    setNode(defined, node.node, plan);
  }
  const Status status = real();
  for (SavedNode& node : changed) backend.changeNode(node.with(nullptr));
  return status;
}

Status Graphs::define(const HostCall& call, const void* const* exec, const void* graph, Real real) {
  Graph defined;
  const Status status = withOurKernels(call, graph, defined, real);
  if (status != kSuccess) return status;
  defined.memory = GraphMemory::planFor(parts_.backend.describeGraph(graph));
  store(*exec, std::move(defined));
  return kSuccess;
}

// We cannot tell which nodes these replace, so only an unchecked one changes the counts: all become
// doubtful.
Status Graphs::changeChild(const HostCall& call, const void* exec, const void* graph, Real real) {
  Graph child;
  const Status status = withOurKernels(call, graph, child, real);
  const auto isUnchecked = [](const auto& count) { return count.first.second != nullptr; };
  if (status != kSuccess || std::ranges::none_of(child.counts, isUnchecked)) return status;
  Graph changed = *find(exec);
  for (auto [node, plan] : std::map(changed.nodes)) {
    if (plan.whyUnchecked == nullptr)
      plan.whyUnchecked = "an update of a child graph may have replaced it";
    setNode(changed, node, plan);
  }
  store(exec, std::move(changed));
  return kSuccess;
}

Status Graphs::changeNode(const HostCall& call, const void* exec, const void* node,
                          const LaunchRequest& request,
                          FunctionRef<Status(const void* kernel)> real) {
  const Launcher::NodePlan plan = launcher_.planNode(call, request);
  const bool isOurs = plan.kernel != nullptr && plan.whyUnchecked == nullptr;
  const Status status =
      real(isOurs ? plan.kernel->code(Variant::SelfContained).function.handle(call.api)
                  : request.kernel);
  if (status != kSuccess) return status;
  const std::shared_ptr<const Graph> graph = find(exec);
  const auto known = graph->nodes.find(node);
  const Launcher::NodePlan before =
      known != graph->nodes.end() ? known->second : Launcher::NodePlan();
  if (before.kernel != plan.kernel || before.whyUnchecked != plan.whyUnchecked) {
    Graph changed = *graph;
    setNode(changed, node, plan);
    store(exec, std::move(changed));
  }
  return kSuccess;
}

void Graphs::destroy(const void* exec) {
  const std::lock_guard lock(mutex_);
  graphs_.erase(exec);
}

void Graphs::store(const void* exec, Graph graph) {
  auto stored = std::make_shared<Graph>(std::move(graph));
  const std::lock_guard lock(mutex_);
  graphs_[exec] = std::move(stored);
}

std::shared_ptr<const Graph> Graphs::find(const void* exec) const {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(exec);
  return found != graphs_.end() ? found->second : std::make_shared<Graph>();
}

Status Graphs::launch(const HostCall& call, const void* exec, StreamHandle stream,
                      FunctionRef<Status()> issue) {
  Launch launch{.stack = parts_.stacks.capture(call),
                .stream = parts_.backend.describeStream(stream)};
  if (launch.stream.captureId != 0) return issue();
  // We may not have seen the nodes of a graph that we only watch.
  const Status status =
      run(*find(exec), launch, launcher_.graphsMayWait() || !call.canBeAltered(), issue);
  const std::shared_ptr<ContextState> context = contexts_.find(launch.stream.context);
  if (status == kSuccess && context != nullptr) waiter_.afterLaunch(*context, launch.stream);
  return status;
}

Status Graphs::run(const Graph& graph, Launch& launch, bool mayWait, FunctionRef<Status()> issue) {
  launch.kernel = &parts_.launches.graph();
  launch.isChecked = true;
  parts_.memory.checkObserver();
  parts_.memory.confirmLearned();
  parts_.graphMemory.beforeLaunch(graph.memory, parts_.launches.count());
  parts_.launches.add(launch);

  // Each node runs in the context that it was made in, whichever is current now.
  const auto all = contexts_.all();
  std::list<TableRead> tableReads;
  std::optional<HangWatch::Scope> watched;
  for (const std::shared_ptr<ContextState>& context : *all) {
    context->provisions().applyStackLimit();
    tableReads.emplace_back(contexts_, *context, launch, /*knowsItsNumber=*/false);
    if (context->id() == launch.stream.context) watched.emplace(hangs_, *context, launch);
  }
  if (const Status status = issue(); status != kSuccess) return status;

  // Only a call gives a new thread its context.
  if (launch.stream.id == 0) launch.stream = parts_.backend.describeStream(launch.stream.handle);
  parts_.order.assumeOrdered();  // Its nodes may wait for events.
  launch.point = parts_.order.enqueue(
      launch.stream,
      {.isKernel = true, .mayWait = mayWait, .isGraph = true, .readerLaunch = launch.number});
  parts_.launches.accepted(launch);
  for (const auto& [kernel, count] : graph.counts) {
    const auto [facts, whyUnchecked] = kernel;
    (whyUnchecked == nullptr ? facts->checkedLaunches : facts->uncheckedLaunches) += count;
    if (whyUnchecked != nullptr && count != 0) facts->whyUnchecked = whyUnchecked;
  }
  parts_.graphMemory.afterLaunch(graph.memory, launch.stack);
  return kSuccess;
}

}  // namespace cudamem::core
