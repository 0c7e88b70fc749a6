// The fake driver's graphs. Each node depends on the one before, and an executable graph is a copy.

#include <algorithm>

#include "fake_driver.h"

using namespace cudamem::fake;

namespace {

CUgraph_st& graphOf(CUgraphExec exec) { return *reinterpret_cast<CUgraph_st*>(exec); }

// Every condition holds.
void copyNodes(const CUgraph_st& from, CUgraph_st& to) {
  for (const CUgraphNode_st& node : from.nodes) {
    if (node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      copyNodes(*node.child, to);
    } else {
      to.nodes.emplace_back(node).original = &node;
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  for (size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = &graph->nodes[i];
  return answer(count, graph->nodes.size());
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return answer(type, node->type);
}
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return answer(graph, node->child);
}
CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return answer(address, node->address);
}
CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* params) {
  params->dptr = node->address;
  return answer(&params->bytesize, node->sizeBytes);
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* params) {
  params->srcMemoryType = CU_MEMORYTYPE_HOST;
  return answer(&params->srcHost, reinterpret_cast<void*>(node->address));
}
CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData*,
                         size_t* count) {
  for (size_t i = 0; from != nullptr && i < *count; ++i) {
    from[i] = &graph->nodes[i];
    to[i] = &graph->nodes[i + 1];
  }
  return answer(count, graph->nodes.size() - 1);
}
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID,
                                       CUkernelNodeAttrValue* value) {
  return answer(value, CUkernelNodeAttrValue{});
}

CUresult cuGraphDestroy(CUgraph graph) {
  graph->nodes.clear();
  return CUDA_SUCCESS;
}
CUresult cuGraphCreate(CUgraph* graph, unsigned) { return answer(graph, new CUgraph_st); }
CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
  const bool isPacked = params->extra != nullptr;
  node->argument = *static_cast<uint64_t*>(isPacked ? params->extra[1] : params->kernelParams[0]);
  node->kernel = *params;
  if (isPacked) {
    std::ranges::copy(std::initializer_list<void*>{CU_LAUNCH_PARAM_BUFFER_POINTER, &node->argument,
                                                   CU_LAUNCH_PARAM_BUFFER_SIZE, &node->packedBytes},
                      node->extra);
    return answer(&node->kernel.extra, node->extra);
  }
  node->params[0] = &node->argument;
  return answer(&node->kernel.kernelParams, node->params);
}
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* params) {
  return answer(params, node->kernel);
}
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                              const CUDA_KERNEL_NODE_PARAMS* params) {
  *node = &graph->nodes.emplace_back(CUgraphNode_st{CU_GRAPH_NODE_TYPE_KERNEL});
  return cuGraphKernelNodeSetParams(*node, params);
}
CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*,
                        const CUgraphEdgeData*, size_t, CUgraphNodeParams* params) {
  if (params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return CUDA_SUCCESS;
  *node = &graph->nodes.emplace_back(CUgraphNode_st{.type = params->type, .child = new CUgraph_st});
  return answer(&params->conditional.phGraph_out, &(*node)->child);
}
CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  graphOf(exec).nodes.clear();
  copyNodes(*graph, graphOf(exec));
  return CUDA_SUCCESS;
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long) {
  return cuGraphExecUpdate(*exec = reinterpret_cast<CUgraphExec>(new CUgraph_st), graph, nullptr);
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* params) {
  return cuGraphKernelNodeSetParams(
      &*std::ranges::find(graphOf(exec).nodes, node, &CUgraphNode_st::original), params);
}
CUresult cuGraphLaunch(CUgraphExec exec, CUstream) {
  for (CUgraphNode_st& node : graphOf(exec).nodes) {
    void* params[] = {&node.argument};
    noteRun(node.kernel.func, params);
  }
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
