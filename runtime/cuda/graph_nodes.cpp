#include "cuda/graph_nodes.h"

#include "cuda/arguments.h"
#include "support/function_ref.h"

namespace cudamem::cuda {
namespace {

void forEachNode(const Driver& driver, CUgraph graph,
                 core::FunctionRef<void(CUgraphNode, CUgraphNodeType)> visit) {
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
      forEachNode(driver, child, visit);
    } else {
      visit(node, type);
    }
  }
}

}  // namespace

core::GraphMemoryUse memoryUseOf(const Driver& driver, CUgraph graph) {
  core::GraphMemoryUse use;
  forEachNode(driver, graph, [&](CUgraphNode node, CUgraphNodeType type) {
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      CUDA_MEM_ALLOC_NODE_PARAMS params{};
      driver.cuGraphMemAllocNodeGetParams(node, &params);
      use.allocations.push_back({params.dptr, params.dptr + params.bytesize});
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      CUdeviceptr address = 0;
      driver.cuGraphMemFreeNodeGetParams(node, &address);
      use.frees.push_back(address);
    }
  });
  return use;
}

std::vector<core::KernelNode> kernelNodesOf(const Driver& driver, CUgraph graph) {
  std::vector<core::KernelNode> nodes;
  forEachNode(driver, graph, [&](CUgraphNode node, CUgraphNodeType type) {
    CUDA_KERNEL_NODE_PARAMS params{};
    if (type == CU_GRAPH_NODE_TYPE_KERNEL &&
        driver.cuGraphKernelNodeGetParams(node, &params) == CUDA_SUCCESS) {
      const void* kernel = params.func != nullptr ? static_cast<void*>(params.func) : params.kern;
      nodes.push_back({node, kernel, params.ctx, params.kernelParams, shapeOf(params)});
    } else if (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      nodes.push_back({node});
    }
  });
  return nodes;
}

core::Status changeNode(const Driver& driver, const core::KernelNode& node) {
  const auto& [grid, block, sharedBytes] = node.shape;
  const CUDA_KERNEL_NODE_PARAMS params{handleAs<CUfunction>(node.kernel),
                                       grid[0],
                                       grid[1],
                                       grid[2],
                                       block[0],
                                       block[1],
                                       block[2],
                                       sharedBytes,
                                       node.params,
                                       nullptr,
                                       nullptr,
                                       handleAs<CUcontext>(node.context)};
  return driver.cuGraphKernelNodeSetParams(handleAs<CUgraphNode>(node.node), &params);
}

}  // namespace cudamem::cuda
