// Building, capturing and launching graphs. Their kernels run under their own names, and look every
// pointer up at replay.
#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

template <class Call, class Params>
void noteKernel(const Call& call, const Params& params) {
  core::LaunchRequest request{.kernel = params.func,
                              .params = params.kernelParams,
                              .packedParams = packedParamsIn(params.extra)};
  if constexpr (requires { params.gridDim; }) {
    request.shape = shapeOf(params.gridDim, params.blockDim, params.sharedMemBytes);
  } else {
    request.shape = shapeOf(params);
    if (params.func == nullptr) request.kernel = params.kern;
  }
  call->launcher.addGraphNode(call.host(), request);
}

// Takes what matters from one argument of a call that made or changed a node.
template <class Call, class Argument>
void note(const Call& call, const void* graph, Argument argument) {
  if constexpr (requires { argument->kernelParams; }) {
    noteKernel(call, *argument);
  } else if constexpr (requires { argument->dptr; }) {
    const uint64_t base = toAddress(argument->dptr);
    call->allocator.add(call.host(), core::MemoryKind::Graph, {base, base + argument->bytesize},
                        toAddress(graph));
  } else if constexpr (requires { argument->alloc; }) {
    static_assert(int{cudaGraphNodeTypeMemAlloc} == int{CU_GRAPH_NODE_TYPE_MEM_ALLOC});
    const int type = argument->type;
    if (type == cudaGraphNodeTypeKernel) note(call, graph, &argument->kernel);
    if (type == cudaGraphNodeTypeMemAlloc) note(call, graph, &argument->alloc);
  }
}

// The second argument of a call that adds a node is its graph.
constexpr auto kNode = [](auto call, auto first, auto second, auto... rest) {
  const Status status = call(first, second, rest...);
  if (status != core::kSuccess) return status;
  note(call, second, second);
  (note(call, second, rest), ...);
  return status;
};

constexpr auto kLaunchGraph = [](auto call, CUgraphExec graph, CUstream stream) {
  return call->launcher.launchGraph(call.host(), call.stream(stream), [&] {
    return call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(graph, stream); });
  });
};

constexpr auto kInstantiate = [](auto call, auto... args) {
  return call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(args...); });
};

constexpr auto kBeginCapture = [](auto call, auto... args) {
  call->contexts.current();  // Better opened now than in the middle of the capture.
  ++call->process.openCaptures;
  const Status status = call(args...);
  if (status != core::kSuccess) --call->process.openCaptures;
  return status;
};

constexpr auto kEndCapture = [](auto call, CUstream stream, CUgraph* graph) {
  const auto isCaptured = [&] {
    return call->process.describeStream(0, call.stream(stream)).captureId != 0;
  };
  const bool wasCaptured = isCaptured();
  const Status status = call(stream, graph);
  if (wasCaptured && !isCaptured()) call->process.captureEnded();
  return status;
};

}  // namespace

std::span<const Interceptor> graphInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaGraphAddNode, kNode),
      CUDAMEM_INTERCEPT(cudaGraphAddKernelNode, kNode),
      CUDAMEM_INTERCEPT(cudaGraphAddMemAllocNode, kNode),
      CUDAMEM_INTERCEPT(cudaGraphNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cudaGraphKernelNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cudaGraphExecNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cudaGraphExecKernelNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cuGraphAddNode, kNode),
      CUDAMEM_INTERCEPT(cuGraphAddKernelNode, kNode),
      CUDAMEM_INTERCEPT(cuGraphAddMemAllocNode, kNode),
      CUDAMEM_INTERCEPT(cuGraphNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cuGraphKernelNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cuGraphExecNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cuGraphExecKernelNodeSetParams, kNode),

      CUDAMEM_INTERCEPT(cudaGraphInstantiate, kInstantiate),
      CUDAMEM_INTERCEPT(cudaGraphInstantiateWithFlags, kInstantiate),
      CUDAMEM_INTERCEPT(cuGraphInstantiateWithFlags, kInstantiate),
      CUDAMEM_INTERCEPT(cudaGraphLaunch, kLaunchGraph),
      CUDAMEM_INTERCEPT(cuGraphLaunch, kLaunchGraph),
      CUDAMEM_INTERCEPT(cudaStreamBeginCapture, kBeginCapture),
      CUDAMEM_INTERCEPT(cudaStreamBeginCaptureToGraph, kBeginCapture),
      CUDAMEM_INTERCEPT(cuStreamBeginCapture, kBeginCapture),
      CUDAMEM_INTERCEPT(cuStreamBeginCaptureToGraph, kBeginCapture),
      CUDAMEM_INTERCEPT(cudaStreamEndCapture, kEndCapture),
      CUDAMEM_INTERCEPT(cuStreamEndCapture, kEndCapture),
  };
  return kRows;
}

}  // namespace cudamem::intercept
