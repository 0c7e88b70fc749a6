// Building, updating and launching graphs. A graph's nodes run one after another.
#include <algorithm>
#include <unordered_map>

#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/api/table.h"

namespace cudamem::cpu {
namespace {

using Steps = std::vector<GraphExec::Step>;

// Shorter than the graph if it has a cycle.
Steps stepsOf(const Graph& graph) {
  std::unordered_map<const GraphNode*, std::vector<const GraphNode*>> followers;
  std::unordered_map<const GraphNode*, size_t> unmet;
  Steps steps;
  for (const std::shared_ptr<GraphNode>& node : graph.nodes) {
    unmet[node.get()] = node->after.size();
    for (const GraphNode* earlier : node->after) followers[earlier].push_back(node.get());
    if (node->after.empty()) steps.push_back({node.get(), node->work});
  }
  for (size_t next = 0; next < steps.size(); ++next) {
    for (const GraphNode* follower : followers[steps[next].node]) {
      if (--unmet[follower] == 0) steps.push_back({follower, follower->work});
    }
  }
  return steps;
}

Work runAll(std::shared_ptr<const Steps> steps) {
  return [steps = std::move(steps)] {
    for (const GraphExec::Step& step : *steps) {
      if (step.work && machine().fault() == core::kSuccess) step.work();
    }
  };
}

// What follows the dependencies in each call that adds or changes a node.
struct Described {
  cudaGraphNodeType type;
  Prepared prepared;
  abi::AddressRange memory{};
};

Described describe() { return {cudaGraphNodeTypeEmpty}; }
Described describe(const cudaKernelNodeParams& params) {
  return {cudaGraphNodeTypeKernel, prepareLaunch(params)};
}
Described describe(const cudaMemcpy3DParms& params) {
  return {cudaGraphNodeTypeMemcpy, prepareCopy(params)};
}
Described describe(void* to, const void* from, size_t sizeBytes, cudaMemcpyKind kind) {
  return {cudaGraphNodeTypeMemcpy, prepareCopy(to, from, sizeBytes, kind)};
}
Described describe(const cudaMemsetParams& params) {
  return {cudaGraphNodeTypeMemset, prepareSet(params)};
}
Described describe(const cudaHostNodeParams& params) {
  if (params.fn == nullptr) return {cudaGraphNodeTypeHost, {cudaErrorInvalidValue}};
  return {cudaGraphNodeTypeHost, {cudaSuccess, [params] { params.fn(params.userData); }}};
}
Described describe(cudaGraph_t handle) {
  const std::shared_ptr<Graph> child = context().graphs.find(handle);
  if (child == nullptr) return {cudaGraphNodeTypeGraph, {cudaErrorInvalidValue}};
  return {cudaGraphNodeTypeGraph, {cudaSuccess, runAll(std::make_shared<Steps>(stepsOf(*child)))}};
}
// The memory is taken now, and kept for every replay.
Described describe(cudaMemAllocNodeParams& params) {
  params.dptr = pointerTo(machine().memory.allocate(params.bytesize, core::MemoryKind::Graph));
  return {cudaGraphNodeTypeMemAlloc,
          {params.dptr != nullptr ? cudaSuccess : cudaErrorMemoryAllocation},
          {addressOf(params.dptr), addressOf(params.dptr) + params.bytesize}};
}
Described describe(void* freed) { return {cudaGraphNodeTypeMemFree, {}, {addressOf(freed)}}; }

template <class Params>
Described describe(Params* params) {
  return params != nullptr ? describe(*params) : Described{{}, {cudaErrorInvalidValue}};
}

constexpr auto kAddNode = [](cudaGraphNode_t* out, cudaGraph_t handle, const cudaGraphNode_t* after,
                             size_t count, auto... params) {
  const std::shared_ptr<Graph> graph = context().graphs.find(handle);
  if (graph == nullptr || out == nullptr || (after == nullptr && count != 0)) {
    return cudaErrorInvalidValue;
  }
  auto [type, prepared, memory] = describe(params...);
  if (prepared.status != cudaSuccess) return prepared.status;
  GraphNode node{type, std::move(prepared.work), memory};
  for (const cudaGraphNode_t earlier : std::span(after, count)) {
    node.after.push_back(context().nodes.find(earlier).get());
    if (node.after.back() == nullptr) return cudaErrorInvalidValue;
  }
  return answer(out, context().nodes.handleOf(&context().addNode(*graph, std::move(node))));
};

constexpr auto kSetNode = [](cudaGraphNode_t handle, auto... params) {
  const std::shared_ptr<GraphNode> node = context().nodes.find(handle);
  auto [type, prepared, memory] = describe(params...);
  if (node == nullptr || node->type != type) return cudaErrorInvalidValue;
  if (prepared.status == cudaSuccess) node->work = std::move(prepared.work);
  return prepared.status;
};

// Launches that are under way keep the old steps.
cudaError_t setStep(cudaGraphExec_t handle, cudaGraphNode_t node, Prepared prepared) {
  const std::shared_ptr<GraphExec> exec = context().graphExecs.find(handle);
  if (exec == nullptr) return cudaErrorInvalidValue;
  if (prepared.status != cudaSuccess) return prepared.status;
  auto steps = std::make_shared<Steps>(*exec->steps);
  const auto step =
      std::ranges::find(*steps, context().nodes.find(node).get(), &GraphExec::Step::node);
  if (step == steps->end()) return cudaErrorInvalidValue;
  step->work = std::move(prepared.work);
  exec->steps = std::move(steps);
  return cudaSuccess;
}

constexpr auto kSetExecNode = [](cudaGraphExec_t handle, cudaGraphNode_t node, auto... params) {
  return setStep(handle, node, describe(params...).prepared);
};

cudaError_t addDependencies(cudaGraph_t /*graph*/, const cudaGraphNode_t* from,
                            const cudaGraphNode_t* to, const cudaGraphEdgeData* /*data*/,
                            size_t count) {
  if (count != 0 && (from == nullptr || to == nullptr)) return cudaErrorInvalidValue;
  for (size_t index = 0; index < count; ++index) {
    const std::shared_ptr<GraphNode> earlier = context().nodes.find(from[index]);
    const std::shared_ptr<GraphNode> later = context().nodes.find(to[index]);
    if (earlier == nullptr || later == nullptr) return cudaErrorInvalidValue;
    later->after.push_back(earlier.get());
  }
  return cudaSuccess;
}

cudaError_t getNodes(cudaGraph_t handle, cudaGraphNode_t* out, size_t* count) {
  const std::shared_ptr<Graph> graph = context().graphs.find(handle);
  if (graph == nullptr || count == nullptr) return cudaErrorInvalidValue;
  const size_t total = graph->nodes.size();
  for (size_t index = 0; out != nullptr && index < *count; ++index) {
    out[index] = index < total ? context().nodes.handleOf(graph->nodes[index].get()) : nullptr;
  }
  return answer(count, out != nullptr ? std::min(*count, total) : total);
}

cudaError_t nodeType(cudaGraphNode_t handle, cudaGraphNodeType* out) {
  const std::shared_ptr<GraphNode> node = context().nodes.find(handle);
  return node != nullptr ? answer(out, node->type) : cudaErrorInvalidValue;
}

cudaError_t createGraph(cudaGraph_t* out, unsigned /*flags*/) {
  return answer(out, context().graphs.add(std::make_shared<Graph>()));
}

cudaError_t instantiate(cudaGraphExec_t* out, cudaGraph_t handle, unsigned long long /*flags*/) {
  const std::shared_ptr<Graph> graph = context().graphs.find(handle);
  if (graph == nullptr) return cudaErrorInvalidValue;
  auto steps = std::make_shared<Steps>(stepsOf(*graph));
  if (steps->size() != graph->nodes.size()) return cudaErrorInvalidValue;
  return answer(out, context().graphExecs.add(std::make_shared<GraphExec>(GraphExec{steps})));
}

cudaError_t update(cudaGraphExec_t handle, cudaGraph_t graphHandle,
                   cudaGraphExecUpdateResultInfo* out) {
  const std::shared_ptr<GraphExec> exec = context().graphExecs.find(handle);
  const std::shared_ptr<Graph> graph = context().graphs.find(graphHandle);
  if (exec == nullptr || graph == nullptr || out == nullptr) return cudaErrorInvalidValue;
  auto steps = std::make_shared<Steps>(stepsOf(*graph));
  if (steps->size() != exec->steps->size()) {
    *out = {cudaGraphExecUpdateErrorTopologyChanged};
    return cudaErrorGraphExecUpdateFailure;
  }
  for (size_t index = 0; index < steps->size(); ++index) {
    (*steps)[index].node = (*exec->steps)[index].node;
  }
  exec->steps = std::move(steps);
  *out = {cudaGraphExecUpdateSuccess};
  return cudaSuccess;
}

cudaError_t launchGraph(cudaGraphExec_t handle, cudaStream_t stream) {
  const std::shared_ptr<GraphExec> exec = context().graphExecs.find(handle);
  if (exec == nullptr) return cudaErrorInvalidValue;
  return context().submit(stream, cudaGraphNodeTypeGraph, runAll(exec->steps));
}

cudaError_t destroyExec(cudaGraphExec_t handle) {
  return context().graphExecs.remove(handle) ? cudaSuccess : cudaErrorInvalidValue;
}

}  // namespace

cudaError_t destroyGraph(cudaGraph_t handle) {
  const std::shared_ptr<Graph> graph = context().graphs.find(handle);
  if (graph == nullptr) return cudaErrorInvalidValue;
  for (const auto& node : graph->nodes)
    context().nodes.remove(context().nodes.handleOf(node.get()));
  context().graphs.remove(handle);
  return cudaSuccess;
}

core::GraphMemoryUse memoryUseOf(cudaGraph_t handle) {
  core::GraphMemoryUse use;
  const std::shared_ptr<Graph> graph = context().graphs.find(handle);
  if (graph == nullptr) return use;
  for (const std::shared_ptr<GraphNode>& node : graph->nodes) {
    if (node->type == cudaGraphNodeTypeMemAlloc)
      use.allocations.push_back({node->memory, node.get()});
    if (node->type == cudaGraphNodeTypeMemFree) use.frees.push_back({node->memory, node.get()});
    std::ranges::copy(pointersCopiedBy(node->work), std::back_inserter(use.copied));
    for (const GraphNode* earlier : node->after) use.edges.push_back({earlier, node.get()});
  }
  return use;
}

std::vector<core::KernelNode> kernelNodesOf(cudaGraph_t handle) {
  std::vector<core::KernelNode> nodes;
  const std::shared_ptr<Graph> graph = context().graphs.find(handle);
  if (graph == nullptr) return nodes;
  for (const std::shared_ptr<GraphNode>& node : graph->nodes) {
    if (node->type == cudaGraphNodeTypeGraph) nodes.push_back({node.get()});
    if (node->type != cudaGraphNodeTypeKernel) continue;
    core::KernelNode& added = nodes.emplace_back(kernelRunBy(node->work));
    added.node = node.get();
    added.isPatchable = true;
  }
  return nodes;
}

cudaError_t changeNode(const core::KernelNode& node, cudaGraphExec_t exec) {
  const auto& [grid, block, sharedBytes] = node.shape;
  Prepared prepared = prepareLaunch({const_cast<void*>(node.kernel),
                                     {grid[0], grid[1], grid[2]},
                                     {block[0], block[1], block[2]},
                                     sharedBytes,
                                     node.params},
                                    node.isCooperative);
  auto* const handle = static_cast<cudaGraphNode_t>(const_cast<void*>(node.node));
  if (exec != nullptr) return setStep(exec, handle, std::move(prepared));
  if (prepared.status == cudaSuccess) context().nodes.find(handle)->work = std::move(prepared.work);
  return prepared.status;
}

std::span<const ApiRow> graphFunctions() {
  static const ApiRow kRows[] = {
      CUDAMEM_API(cudaGraphCreate, createGraph),
      CUDAMEM_API(cudaGraphDestroy, destroyGraph),
      CUDAMEM_API(cudaGraphAddEmptyNode, kAddNode),
      CUDAMEM_API(cudaGraphAddKernelNode, kAddNode),
      CUDAMEM_API(cudaGraphAddMemcpyNode, kAddNode),
      CUDAMEM_API(cudaGraphAddMemcpyNode1D, kAddNode),
      CUDAMEM_API(cudaGraphAddMemsetNode, kAddNode),
      CUDAMEM_API(cudaGraphAddHostNode, kAddNode),
      CUDAMEM_API(cudaGraphAddChildGraphNode, kAddNode),
      CUDAMEM_API(cudaGraphAddMemAllocNode, kAddNode),
      CUDAMEM_API(cudaGraphAddMemFreeNode, kAddNode),
      CUDAMEM_API(cudaGraphAddDependencies, addDependencies),
      CUDAMEM_API(cudaGraphGetNodes, getNodes),
      CUDAMEM_API(cudaGraphNodeGetType, nodeType),
      CUDAMEM_API(cudaGraphKernelNodeSetParams, kSetNode),
      CUDAMEM_API(cudaGraphMemcpyNodeSetParams, kSetNode),
      CUDAMEM_API(cudaGraphMemcpyNodeSetParams1D, kSetNode),
      CUDAMEM_API(cudaGraphMemsetNodeSetParams, kSetNode),
      CUDAMEM_API(cudaGraphHostNodeSetParams, kSetNode),

      CUDAMEM_API(cudaGraphInstantiate, instantiate),
      CUDAMEM_API(cudaGraphInstantiateWithFlags, instantiate),
      CUDAMEM_API(cudaGraphExecKernelNodeSetParams, kSetExecNode),
      CUDAMEM_API(cudaGraphExecMemcpyNodeSetParams, kSetExecNode),
      CUDAMEM_API(cudaGraphExecMemcpyNodeSetParams1D, kSetExecNode),
      CUDAMEM_API(cudaGraphExecMemsetNodeSetParams, kSetExecNode),
      CUDAMEM_API(cudaGraphExecHostNodeSetParams, kSetExecNode),
      CUDAMEM_API(cudaGraphExecUpdate, update),
      CUDAMEM_API(cudaGraphUpload, kIgnore),
      CUDAMEM_API(cudaGraphLaunch, launchGraph),
      CUDAMEM_API(cudaGraphExecDestroy, destroyExec),
  };
  return kRows;
}

}  // namespace cudamem::cpu
