#include "cuda/graph_nodes.h"

#include <array>

#include "cuda/arguments.h"
#include "support/function_ref.h"

namespace cudamem::cuda {
namespace {

enum class Depth : uint8_t { Top, InChild };

void forEachNode(const Driver& driver, CUgraph graph,
                 core::FunctionRef<void(CUgraphNode, CUgraphNodeType, Depth)> visit,
                 Depth depth = Depth::Top) {
  size_t count = 0;
  if (driver.cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return;
  std::vector<CUgraphNode> nodes(count);
  driver.cuGraphGetNodes(graph, nodes.data(), &count);
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    // Like a conditional node, one of no known type may hide kernels.
    if (driver.cuGraphNodeGetType(node, &type) != CUDA_SUCCESS)
      type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUgraph child = nullptr;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        driver.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) {
      forEachNode(driver, child, visit, Depth::InChild);
    } else {
      visit(node, type, depth);
    }
  }
}

std::vector<core::GraphMemoryUse::Edge> edgesOf(const Driver& driver, CUgraph graph) {
  size_t count = 0;
  driver.cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> data(count);
  std::vector<core::GraphMemoryUse::Edge> edges;
  if (count == 0 ||
      driver.cuGraphGetEdges(graph, from.data(), to.data(), data.data(), &count) != CUDA_SUCCESS)
    return edges;
  for (size_t i = 0; i < count; ++i) edges.push_back({from[i], to[i]});
  return edges;
}

std::optional<CUkernelNodeAttrValue> attributeOf(const Driver& driver, CUgraphNode node,
                                                 CUkernelNodeAttrID which) {
  CUkernelNodeAttrValue value{};
  const CUresult result = driver.cuGraphKernelNodeGetAttribute(node, which, &value);
  return result == CUDA_SUCCESS ? std::optional(value) : std::nullopt;
}

core::KernelNode describe(const Driver& driver, CUgraphNode node,
                          const CUDA_KERNEL_NODE_PARAMS& params, Depth depth) {
  const auto cooperative = attributeOf(driver, node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  const auto updatable =
      attributeOf(driver, node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE);
  return {.node = node,
          .kernel = params.func != nullptr ? static_cast<void*>(params.func) : params.kern,
          .context = params.ctx,
          .params = params.kernelParams,
          .packedParams = packedParamsIn(params.extra),
          .shape = shapeOf(params),
          .isCooperative = cooperative && cooperative->cooperative != 0,
          .isPatchable = depth == Depth::Top && cooperative &&
                         !(updatable && updatable->deviceUpdatableKernelNode.deviceUpdatable != 0),
          .mayBeLent = driver.hasNodeGetParams};
}

}  // namespace

core::GraphMemoryUse memoryUseOf(const Driver& driver, CUgraph graph) {
  core::GraphMemoryUse use;
  forEachNode(driver, graph, [&](CUgraphNode node, CUgraphNodeType type, Depth depth) {
    const void* named = depth == Depth::Top ? node : nullptr;
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      CUDA_MEM_ALLOC_NODE_PARAMS params{};
      driver.cuGraphMemAllocNodeGetParams(node, &params);
      use.allocations.push_back({{params.dptr, params.dptr + params.bytesize}, named});
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      CUdeviceptr address = 0;
      driver.cuGraphMemFreeNodeGetParams(node, &address);
      use.frees.push_back({{address, address}, named});
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      CUDA_MEMCPY3D params{};
      driver.cuGraphMemcpyNodeGetParams(node, &params);
      use.copied.push_back(params.srcMemoryType == CU_MEMORYTYPE_HOST ? toAddress(params.srcHost)
                                                                      : params.srcDevice);
      use.copied.push_back(params.dstMemoryType == CU_MEMORYTYPE_HOST ? toAddress(params.dstHost)
                                                                      : params.dstDevice);
    }
  });
  if (!use.frees.empty()) use.edges = edgesOf(driver, graph);
  return use;
}

std::vector<core::KernelNode> kernelNodesOf(const Driver& driver, CUgraph graph) {
  std::vector<core::KernelNode> nodes;
  forEachNode(driver, graph, [&](CUgraphNode node, CUgraphNodeType type, Depth depth) {
    CUDA_KERNEL_NODE_PARAMS params{};
    if (type == CU_GRAPH_NODE_TYPE_KERNEL &&
        driver.cuGraphKernelNodeGetParams(node, &params) == CUDA_SUCCESS) {
      nodes.push_back(describe(driver, node, params, depth));
    } else if (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      nodes.push_back({node});
    }
  });
  return nodes;
}

core::Status changeNode(const Driver& driver, const core::KernelNode& node, CUgraphExec exec) {
  const auto& [grid, block, sharedBytes] = node.shape;
  size_t packedBytes = node.packedParams.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, node.packedParams.data(),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &packedBytes, CU_LAUNCH_PARAM_END};
  const CUDA_KERNEL_NODE_PARAMS params{
      handleAs<CUfunction>(node.kernel),
      grid[0],
      grid[1],
      grid[2],
      block[0],
      block[1],
      block[2],
      sharedBytes,
      node.params,
      node.params == nullptr && packedBytes != 0 ? extra.data() : nullptr,
      nullptr,
      handleAs<CUcontext>(node.context)};
  auto* const handle = handleAs<CUgraphNode>(node.node);
  return exec != nullptr ? driver.cuGraphExecKernelNodeSetParams(exec, handle, &params)
                         : driver.cuGraphKernelNodeSetParams(handle, &params);
}

}  // namespace cudamem::cuda
