// Building, capturing and launching graphs.

#include <tuple>

#include "intercept/handlers/copy_check.h"

namespace cudamem::intercept {
namespace {

template <class Params>
core::LaunchRequest requestOf(const Params& params) {
  core::LaunchRequest request{.kernel = params.func,
                              .params = params.kernelParams,
                              .packedParams = packedParamsIn(params.extra)};
  if constexpr (requires { params.gridDim; }) {
    request.shape = shapeOf(params.gridDim, params.blockDim, params.sharedMemBytes);
  } else {
    request.shape = shapeOf(params);
    if (params.func == nullptr) request.kernel = params.kern;
  }
  return request;
}

// Takes what matters from one argument of a call that made or changed a node.
template <class Call, class Argument>
void note(const Call& call, Argument argument) {
  if constexpr (requires { argument->kernelParams; }) {
    call->launcher.addGraphNode(call.host(), requestOf(*argument));
  } else if constexpr (requires { argument->dptr; }) {
    const uint64_t base = toAddress(argument->dptr);
    call->allocator.add(call.host(), core::MemoryKind::Graph, {base, base + argument->bytesize});
  } else if constexpr (requires { argument->alloc; }) {
    static_assert(int{cudaGraphNodeTypeMemAlloc} == int{CU_GRAPH_NODE_TYPE_MEM_ALLOC});
    const int type = argument->type;
    if (type == cudaGraphNodeTypeKernel) note(call, &argument->kernel);
    if (type == cudaGraphNodeTypeMemAlloc) note(call, &argument->alloc);
  }
}

constexpr auto kNode = [](auto call, auto... args) {
  const Status status = call(args...);
  if (status == core::kSuccess) (note(call, args), ...);
  return status;
};

// A call whose first arguments are given already.
template <class Call, class... First>
struct BoundCall {
  Call call;
  std::tuple<First...> first;

  Status operator()(auto... rest) const {
    return std::apply([&](First... args) { return call(args..., rest...); }, first);
  }
  core::Sanitizer* operator->() const { return call.operator->(); }
  [[nodiscard]] const core::HostCall& host() const { return call.host(); }
};

// Gives the handler the arguments that follow the first `Count`, which say what node is meant.
template <size_t Count, const auto& Handler>
constexpr auto kAfter = [](auto call, auto... args) {
  const std::tuple all(args...);
  return [&]<size_t... First, size_t... Rest>(std::index_sequence<First...>,
                                              std::index_sequence<Rest...>) {
    const BoundCall<decltype(call), std::tuple_element_t<First, std::tuple<decltype(args)...>>...>
        bound{call, {std::get<First>(all)...}};
    return Handler(bound, std::get<Count + Rest>(all)...);
  }(std::make_index_sequence<Count>(), std::make_index_sequence<sizeof...(args) - Count>());
};

constexpr auto kAnyNode = [](auto call, auto* params) {
  const Status status = kCopyDescribed<InGraph>(call, params);
  if (status == core::kSuccess) note(call, params);
  return status;
};

constexpr auto kAddAnyNode = [](auto call, CUgraphNode* node, CUgraph graph,
                                const CUgraphNode* before, const auto* edges, size_t count,
                                auto* params) {
  const Status status = kAfter<5, kAnyNode>(call, node, graph, before, edges, count, params);
  static_assert(int{cudaGraphNodeTypeConditional} == int{CU_GRAPH_NODE_TYPE_CONDITIONAL});
  if (status == core::kSuccess && static_cast<int>(params->type) == cudaGraphNodeTypeConditional) {
    CUgraph* bodies = params->conditional.phGraph_out;
    call->graphs.addBodies(*node,
                           std::vector<const void*>(bodies, bodies + params->conditional.size));
  }
  return status;
};

constexpr auto kLaunchGraph = [](auto call, CUgraphExec graph, CUstream stream) {
  return call->graphs.launch(call.host(), graph, call.stream(stream), [&] {
    return call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(graph, stream); });
  });
};

// For one of the last arguments of a call that instantiates.
template <class Argument>
bool allowsDeviceLaunch(Argument argument) {
  static_assert(int{cudaGraphInstantiateFlagDeviceLaunch} ==
                int{CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH});
  if constexpr (requires { argument->flags; }) {
    return argument != nullptr && allowsDeviceLaunch<unsigned long long>(argument->flags);
  } else if constexpr (std::is_same_v<Argument, unsigned long long>) {
    return (argument & cudaGraphInstantiateFlagDeviceLaunch) != 0;
  } else {
    return false;
  }
}

constexpr auto kInstantiate = [](auto call, CUgraphExec* exec, CUgraph graph, auto... rest) {
  using LaunchedBy = core::Graphs::LaunchedBy;
  const LaunchedBy by =
      (allowsDeviceLaunch(rest) || ...) ? LaunchedBy::HostOrDevice : LaunchedBy::Host;
  return call->graphs.instantiate(call.host(), reinterpret_cast<void**>(exec), graph, by, [&] {
    return call->allocator.retryIfOutOfMemory(call.host(),
                                              [&] { return call(exec, graph, rest...); });
  });
};

constexpr auto kUpdate = [](auto call, CUgraphExec exec, CUgraph graph, auto*... results) {
  return call->graphs.update(call.host(), exec, graph,
                             [&] { return call(exec, graph, results...); });
};

constexpr auto kChangeChild = [](auto call, CUgraphExec exec, CUgraphNode node, CUgraph child) {
  return call->graphs.changeChild(call.host(), exec, child,
                                  [&] { return call(exec, node, child); });
};

template <class Call, class Params>
void changeKernel(const Call& call, CUgraphExec exec, CUgraphNode node, const Params& kernel) {
  const core::LaunchRequest request = requestOf(kernel);
  if (call.host().canBeAltered()) call->launcher.addGraphNode(call.host(), request);
  call->graphs.changeNode(call.host(), exec, node, request);
}

constexpr auto kChangeKernelNode = [](auto call, CUgraphExec exec, CUgraphNode node,
                                      const auto* params) {
  const Status status = call(exec, node, params);
  if (status == core::kSuccess) changeKernel(call, exec, node, *params);
  return status;
};

template <const auto& Handler>
constexpr auto kChangeCopyNode = [](auto call, CUgraphExec exec, auto... rest) {
  call->graphs.changeCopy(exec);
  return kAfter<2, Handler>(call, exec, rest...);
};

constexpr auto kChangeAnyNode = [](auto call, CUgraphExec exec, CUgraphNode node, auto* params) {
  const int type = params != nullptr ? static_cast<int>(params->type) : cudaGraphNodeTypeEmpty;
  if (type == cudaGraphNodeTypeGraph) {
    return call->graphs.changeChild(call.host(), exec, params->graph.graph,
                                    [&] { return call(exec, node, params); });
  }
  if (type != cudaGraphNodeTypeKernel) return kChangeCopyNode<kAnyNode>(call, exec, node, params);
  const Status status = call(exec, node, params);
  if (status == core::kSuccess) changeKernel(call, exec, node, params->kernel);
  return status;
};

constexpr auto kEnableNode = [](auto call, CUgraphExec exec, CUgraphNode node, unsigned isEnabled) {
  if (isEnabled == 0) call->graphs.changeCopy(exec);
  return call(exec, node, isEnabled);
};

constexpr auto kDestroyExec = [](auto call, CUgraphExec exec) {
  return call->graphs.destroyExec(exec, [&] { return call(exec); });
};

constexpr auto kDestroyGraph = [](auto call, CUgraph graph) {
  return call->graphs.destroyGraph(call.host(), graph, [&] { return call(graph); });
};

constexpr auto kDestroyNode = [](auto call, CUgraphNode node) {
  if (node != nullptr) call->graphs.beforeNodeIsDestroyed(node);
  return call(node);
};

constexpr auto kLendParams = [](auto call, CUgraphNode node, auto* params) {
  call->graphs.noteLentParams();
  return call(node, params);
};

// As CUDA 11 had them.
using OldGetParams = CUresult(CUgraphNode, void*);
using OldInstantiate = CUresult(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);
using OldUpdate = CUresult(CUgraphExec, CUgraph, CUgraphNode*, CUgraphExecUpdateResult*);

constexpr auto kBeginCapture = [](auto call, CUstream stream, auto... rest) {
  // Better opened now than in the middle of the capture.
  if (call.host().canBeAltered()) call->contexts.current();
  call->captures.beforeBegin();
  const Status status = call(stream, rest...);
  call->captures.afterBegin(status == core::kSuccess
                                ? call->backend.describeStream(call.stream(stream))
                                : core::StreamInfo{});
  return status;
};

constexpr auto kEndCapture = [](auto call, CUstream stream, CUgraph* graph) {
  const core::StreamInfo before = call->backend.describeStream(call.stream(stream));
  const Status status = call(stream, graph);
  if (call->backend.describeStream(call.stream(stream)).captureId == 0) call->captures.end(before);
  return status;
};

}  // namespace

// The functions that add such a node, change it, and change it in an executable graph.
#define CUDAMEM_INTERCEPT_NODE(prefix, type, form, ...)                                    \
  CUDAMEM_INTERCEPT(prefix##GraphAdd##type##Node##form, kAfter<4, __VA_ARGS__>),           \
      CUDAMEM_INTERCEPT(prefix##Graph##type##NodeSetParams##form, kAfter<1, __VA_ARGS__>), \
      CUDAMEM_INTERCEPT(prefix##GraphExec##type##NodeSetParams##form,                      \
                        kChangeCopyNode<__VA_ARGS__>)

std::span<const Interceptor> graphInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaGraphAddNode, kAddAnyNode),
      CUDAMEM_INTERCEPT(cudaGraphAddKernelNode, kNode),
      CUDAMEM_INTERCEPT(cudaGraphAddMemAllocNode, kNode),
      CUDAMEM_INTERCEPT(cudaGraphNodeSetParams, kAfter<1, kAnyNode>),
      CUDAMEM_INTERCEPT(cudaGraphKernelNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cudaGraphExecNodeSetParams, kChangeAnyNode),
      CUDAMEM_INTERCEPT(cudaGraphExecKernelNodeSetParams, kChangeKernelNode),
      CUDAMEM_INTERCEPT(cuGraphAddNode, kAddAnyNode),
      CUDAMEM_INTERCEPT(cuGraphAddKernelNode, kNode),
      CUDAMEM_INTERCEPT(cuGraphAddMemAllocNode, kNode),
      CUDAMEM_INTERCEPT(cuGraphNodeSetParams, kAfter<1, kAnyNode>),
      CUDAMEM_INTERCEPT(cuGraphKernelNodeSetParams, kNode),
      CUDAMEM_INTERCEPT(cuGraphExecNodeSetParams, kChangeAnyNode),
      CUDAMEM_INTERCEPT(cuGraphExecKernelNodeSetParams, kChangeKernelNode),

      CUDAMEM_INTERCEPT_NODE(cuda, Memcpy, , kCopyDescribed<InGraph>),
      CUDAMEM_INTERCEPT_NODE(cuda, Memcpy, 1D, kCopy<InGraph>),
      CUDAMEM_INTERCEPT_NODE(cuda, Memcpy, ToSymbol, kCopyToSymbol<InGraph>),
      CUDAMEM_INTERCEPT_NODE(cuda, Memcpy, FromSymbol, kCopyFromSymbol<InGraph>),
      CUDAMEM_INTERCEPT_NODE(cuda, Memset, , kCopyDescribed<InGraph>),
      CUDAMEM_INTERCEPT_NODE(cu, Memcpy, , kCopyDescribed<InGraph>),
      CUDAMEM_INTERCEPT_NODE(cu, Memset, , kCopyDescribed<InGraph>),

      CUDAMEM_INTERCEPT(cudaGraphInstantiate, kInstantiate),
      CUDAMEM_INTERCEPT(cudaGraphInstantiateWithFlags, kInstantiate),
      CUDAMEM_INTERCEPT(cuGraphInstantiateWithFlags, kInstantiate),
      CUDAMEM_INTERCEPT(cudaGraphInstantiateWithParams, kInstantiate),
      CUDAMEM_INTERCEPT(cuGraphInstantiateWithParams, kInstantiate),
      interceptAs<OldInstantiate, kInstantiate>("cuGraphInstantiate"),
      interceptAs<OldInstantiate, kInstantiate>("cuGraphInstantiate_v2"),
      interceptAs<OldUpdate, kUpdate>("cuGraphExecUpdate"),
      CUDAMEM_INTERCEPT(cudaGraphExecUpdate, kUpdate),
      CUDAMEM_INTERCEPT(cuGraphExecUpdate, kUpdate),
      CUDAMEM_INTERCEPT(cudaGraphExecChildGraphNodeSetParams, kChangeChild),
      CUDAMEM_INTERCEPT(cuGraphExecChildGraphNodeSetParams, kChangeChild),
      CUDAMEM_INTERCEPT(cudaGraphKernelNodeGetParams, kLendParams),
      CUDAMEM_INTERCEPT(cuGraphKernelNodeGetParams, kLendParams),
      interceptAs<OldGetParams, kLendParams>("cuGraphKernelNodeGetParams"),
      CUDAMEM_INTERCEPT(cudaGraphNodeSetEnabled, kEnableNode),
      CUDAMEM_INTERCEPT(cuGraphNodeSetEnabled, kEnableNode),
      CUDAMEM_INTERCEPT(cudaGraphExecDestroy, kDestroyExec),
      CUDAMEM_INTERCEPT(cuGraphExecDestroy, kDestroyExec),
      CUDAMEM_INTERCEPT(cudaGraphDestroy, kDestroyGraph),
      CUDAMEM_INTERCEPT(cuGraphDestroy, kDestroyGraph),
      CUDAMEM_INTERCEPT(cudaGraphDestroyNode, kDestroyNode),
      CUDAMEM_INTERCEPT(cuGraphDestroyNode, kDestroyNode),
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
