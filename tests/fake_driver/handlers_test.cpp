// The rows for kernels, graphs, waits and contexts, and that no function lacks a row.

#include "handlers.h"

namespace cudamem::test {

// The names of the functions that the real call was given.
static std::string asked;
constexpr auto kNoteFunction = [](auto... args) {
  const auto note = [](auto argument) {
    if constexpr (std::is_same_v<decltype(argument), CUfunction>) asked += argument->name + " ";
  };
  (note(args), ...);
  return CUDA_SUCCESS;
};
#define ASKS(expected, api, ...) \
  ROW(api, asked.clear(); CALL_WITH(kNoteFunction, api, __VA_ARGS__); EXPECT_EQ(asked, expected))
#define ASKS_PLAIN(api, ...) ASKS("fill__cudamem_plain_ab ", api, __VA_ARGS__)

std::vector<Handlers::Row> Handlers::launchRows() {
  static constexpr CUlaunchConfig kConfig{1, 1, 1, 32, 1, 1};
  static constexpr auto kShared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  static constexpr auto kSet = [](CUfunction_attribute name, int value, CUkernel handle, CUdevice) {
    return cuFuncSetAttribute(reinterpret_cast<CUfunction>(handle), name, value);
  };
  return {
    ROW(cuLaunchKernel, EXPECT_EQ(launch(to).size, kBytes);
        EXPECT_EQ(CALL(cuLaunchKernel, kernel, 1, 1, 1, 1025, 1, 1, 0, stream, params, nullptr),
                  CUDA_ERROR_INVALID_VALUE);
        EXPECT_EQ(takeFindings(), "invalid-launch")),
        ASKS("fill__cudamem_full_ab ", cuLaunchKernelEx, &kConfig, kernel, params, nullptr),
        // So many blocks fit only with the registers of the kernel under its own name.
        ASKS("fill ", cuLaunchCooperativeKernel, kernel, 32, 1, 1, 256, 1, 1, 0, stream, params),
        ASKS_PLAIN(cuOccupancyMaxActiveBlocksPerMultiprocessor, &number, kernel, 32, 0),
        ASKS_PLAIN(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, &number, kernel, 32, 0, 0),
        ASKS_PLAIN(cuOccupancyAvailableDynamicSMemPerBlock, &bytes, kernel, 1, 32),
        ASKS_PLAIN(cuOccupancyMaxPotentialClusterSize, &number, kernel, &kConfig),
        ASKS_PLAIN(cuOccupancyMaxActiveClusters, &number, kernel, &kConfig),
        ASKS_PLAIN(cuOccupancyMaxPotentialBlockSize, &number, &number, kernel, nullptr, 0, 0),
        ASKS_PLAIN(cuOccupancyMaxPotentialBlockSizeWithFlags, &number, &number, kernel, nullptr, 0,
                   0, 0),
        ASKS_PLAIN(cuFuncGetAttribute, &number, kShared, kernel),
        ASKS("fill fill__cudamem_plain_ab fill__cudamem_full_ab ", cuFuncSetCacheConfig, kernel,
             CU_FUNC_CACHE_PREFER_L1),
        ROW(cuFuncSetAttribute, CALL(cuFuncSetAttribute, kernel, kShared, 70'000);
            EXPECT_EQ(full->attributes[kShared], 70'000)),
        ROW(cuKernelSetAttribute, CALL_WITH(kSet, cuKernelSetAttribute, kShared, 80'000,
                                            reinterpret_cast<CUkernel>(kernel), 0);
            EXPECT_EQ(full->attributes[kShared], 80'000)),
  };
}

// Only `cudamem run` has a use for it: see rewriting_test.py.
#define PASSES_ON(api, ...) ROW(api, EXPECT_EQ(COMPARED(api, __VA_ARGS__), CUDA_SUCCESS))

std::vector<Handlers::Row> Handlers::imageRows() {
  static CUmodule module = nullptr;
  static CUlibrary library = nullptr;
  return {
      PASSES_ON(cuLinkCreate, 0, nullptr, nullptr, nullptr),
      PASSES_ON(cuLinkAddData, nullptr, CU_JIT_INPUT_PTX, &host, 1, "", 0, nullptr, nullptr),
      PASSES_ON(cuLinkAddFile, nullptr, CU_JIT_INPUT_PTX, "file", 0, nullptr, nullptr),
      PASSES_ON(cuLinkComplete, nullptr, nullptr, nullptr),
      PASSES_ON(cuModuleLoad, &module, "file"),
      PASSES_ON(cuModuleLoadData, &module, &host),
      PASSES_ON(cuModuleLoadDataEx, &module, &host, 0, nullptr, nullptr),
      PASSES_ON(cuModuleLoadFatBinary, &module, &host),
      PASSES_ON(cuLibraryLoadData, &library, &host, nullptr, nullptr, 0, nullptr, nullptr, 0),
      PASSES_ON(cuLibraryLoadFromFile, &library, "file", nullptr, nullptr, 0, nullptr, nullptr, 0),
      PASSES_ON(cuLibraryGetModule, &module, library),
      PASSES_ON(cuKernelGetFunction, &kernel, nullptr),
  };
}

// Memory that only the node's argument names is in the table at the next launch.
#define ADDS_KERNEL(api, ...)                                                      \
  ROW(api, cuMemAlloc(&got, kBytes - 64); void* arguments[] = {&got};              \
      const CUDA_KERNEL_NODE_PARAMS node{kernel, 1, 1, 1, 32, 1, 1, 0, arguments}; \
      ACCEPTED(api, __VA_ARGS__); ACCEPTED(cuGraphLaunch, exec, stream);           \
      EXPECT_EQ(entryIn(context, got + 512).base, got))
// A graph's scratch memory is freed after its launch.
#define READS_GRAPH_BY(symbol, call)                                                           \
  Row {                                                                                        \
    symbol, [&] {                                                                              \
      got = to + ++number * kPageBytes * 64;                                                   \
      graph = {{{CU_GRAPH_NODE_TYPE_MEM_ALLOC, got, 64}, {CU_GRAPH_NODE_TYPE_MEM_FREE, got}}}; \
      call;                                                                                    \
      ACCEPTED(cuGraphLaunch, exec, stream);                                                   \
      EXPECT_TRUE(isFreed(launch(got, stream)));                                               \
    }                                                                                          \
  }
#define READS_GRAPH(api, ...) READS_GRAPH_BY(CUDAMEM_QUOTE(api), ACCEPTED(api, __VA_ARGS__))
#define READS_GRAPH_AS(symbol, ...) READS_GRAPH_BY(symbol, acceptedAs(symbol, __VA_ARGS__))
// Its launches keep the kernel's own name, and a question about memory does not invalidate it.
#define BEGINS_CAPTURE(api, ...)                                                                   \
  ROW(api, CALL(cuMemFree, allocate(4));                                                           \
      CALL_WITH([](CUstream where, auto...) { return cuStreamBeginCapture(where, {}); }, api,      \
                __VA_ARGS__);                                                                      \
      CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, stream, params, nullptr);                 \
      CALL(cuMemGetInfo, &bytes, &bytes); EXPECT_EQ(fake::state().launches.back().kernel, "fill"); \
      EXPECT_EQ(CALL(cuStreamEndCapture, stream, nullptr), CUDA_SUCCESS))

std::vector<Handlers::Row> Handlers::graphRows() {
  return {
    ADDS_KERNEL(cuGraphAddKernelNode, nullptr, &graph, nullptr, 0, &node),
        ADDS_KERNEL(cuGraphKernelNodeSetParams, nullptr, &node),
        ADDS_KERNEL(cuGraphExecKernelNodeSetParams, exec, nullptr, &node),
        ROW(cuGraphAddMemAllocNode,
            CUDA_MEM_ALLOC_NODE_PARAMS node{.bytesize = 64, .dptr = to + 32 * kPageBytes};
            ACCEPTED(cuGraphAddMemAllocNode, nullptr, &graph, nullptr, 0, &node);
            EXPECT_EQ(launch(node.dptr).size, 64U)),
        ROW(cuGraphLaunch, CALL(cuCtxSynchronize); got = allocate(64);
            ACCEPTED(cuGraphLaunch, exec, stream); EXPECT_EQ(entryIn(context, got).size(), 64U)),
        READS_GRAPH(cuGraphInstantiateWithFlags, &exec, &graph, 0),
        READS_GRAPH(cuGraphInstantiateWithParams, &exec, &graph, nullptr),
        READS_GRAPH_AS("cuGraphInstantiate", &exec, &graph, nullptr, nullptr, size_t{0}),
        READS_GRAPH_AS("cuGraphInstantiate_v2", &exec, &graph, nullptr, nullptr, size_t{0}),
        READS_GRAPH_AS("cuGraphExecUpdate", exec, &graph, nullptr, nullptr),
        READS_GRAPH(cuGraphExecUpdate, exec, &graph, nullptr),
        PASSES_ON(cuGraphExecChildGraphNodeSetParams, exec, nullptr, &graph),
        // A graph that gets the same handle has none of the old one's memory.
        ROW(cuGraphExecDestroy, got = to + 48 * kPageBytes;
            graph = {{{CU_GRAPH_NODE_TYPE_MEM_ALLOC, got, 64}}};
            ACCEPTED(cuGraphInstantiateWithFlags, &exec, &graph, 0);
            ACCEPTED(cuGraphExecDestroy, exec); ACCEPTED(cuGraphLaunch, exec, stream);
            EXPECT_EQ(launch(got, stream).size, 0U)),
        ROW(cuGraphKernelNodeGetParams, ACCEPTED(cuGraphKernelNodeGetParams, nullptr, nullptr)),
        Row{"cuGraphKernelNodeGetParams",
            [&] { acceptedAs("cuGraphKernelNodeGetParams", nullptr, nullptr); }},
        // Its nodes are needed for patching, until the executable graph goes.
        ROW(cuGraphDestroy, CUgraphExec pinned = instantiateKernel(); CALL(cuGraphDestroy, &graph);
            EXPECT_EQ(graph.nodes.size(), 1U); ACCEPTED(cuGraphExecDestroy, pinned);
            EXPECT_EQ(graph.nodes.size(), 0U)),
        ROW(cuGraphDestroyNode, auto* pinned = reinterpret_cast<CUgraph>(instantiateKernel());
            EXPECT_EQ(pinned->nodes[0].kernel.func, full);
            EXPECT_EQ(graph.nodes[0].kernel.func, kernel);
            ACCEPTED(cuGraphDestroyNode, &graph.nodes[0]);
            EXPECT_EQ(pinned->nodes[0].kernel.func, kernel)),
        // A copy that is switched off does not use its variable.
        ROW(cuGraphNodeSetEnabled, instantiateCopyOfLocal(); ACCEPTED(cuGraphLaunch, exec, stream);
            EXPECT_EQ(takeFindings(), "use-after-scope");
            ACCEPTED(cuGraphNodeSetEnabled, exec, nullptr, 0);
            const uint64_t before = cudamem_fault_count(); ACCEPTED(cuGraphLaunch, exec, stream);
            EXPECT_EQ(cudamem_fault_count(), before)),
        BEGINS_CAPTURE(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED),
        BEGINS_CAPTURE(cuStreamBeginCaptureToGraph, stream, &graph, nullptr, nullptr, 0,
                       CU_STREAM_CAPTURE_MODE_RELAXED),
        ROW(cuStreamEndCapture, CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
            CALL(cuStreamEndCapture, stream, nullptr); got = allocate(4); CALL(cuMemFree, got);
            CALL(cuMemGetInfo, &bytes, &bytes);
            EXPECT_FALSE(fake::state().allocations.contains(got))),
  };
}

// A kernel in `otherStream` uses the block, and `event` was recorded before it. After these calls,
// a free in `stream` is no race.
#define ORDERS(api, ...)                                                    \
  ROW(api, CALL(cuCtxSynchronize); CALL(cuMemAllocAsync, &got, 64, stream); \
      CALL(cuEventRecord, event, otherStream); launch(got, otherStream);    \
      otherStream->isBusy = true; __VA_ARGS__; CALL(cuMemFreeAsync, got, stream))
#define ORDERS_ALONE(api, ...) ORDERS(api, ACCEPTED(api, __VA_ARGS__))
#define ORDERS_EVENT(api, ...) \
  ORDERS(api, ACCEPTED(api, __VA_ARGS__); CALL(cuStreamWaitEvent, stream, event, 0))

std::vector<Handlers::Row> Handlers::waitRows() {
  return {
    ORDERS(cuStreamWaitEvent, CALL(cuStreamWaitEvent, stream, event, 0);
           CALL(cuMemFreeAsync, got, stream); EXPECT_EQ(takeFindings(), "use-after-free"); got = 0),
        ORDERS_ALONE(cuCtxSynchronize), ORDERS_ALONE(cuCtxSynchronize_v2, context),
        ORDERS_ALONE(cuStreamSynchronize, otherStream), ORDERS_ALONE(cuStreamQuery, otherStream),
        ORDERS(cuEventSynchronize, CALL(cuEventRecord, event, otherStream);
               ACCEPTED(cuEventSynchronize, event)),
        ORDERS(cuEventQuery, CALL(cuEventRecord, event, otherStream);
               ACCEPTED(cuEventQuery, event)),
        ORDERS_EVENT(cuEventRecord, event, otherStream),
        ORDERS_EVENT(cuEventRecordWithFlags, event, otherStream, 0),
        ORDERS_EVENT(cuCtxRecordEvent, context, event),
        ORDERS_EVENT(cuGreenCtxRecordEvent, nullptr, event), ORDERS_EVENT(cuEventDestroy, event),
        ORDERS_ALONE(cuLaunchHostFunc, stream, nullptr, nullptr),
        ORDERS_ALONE(cuStreamAddCallback, stream, nullptr, nullptr, 0),
        ORDERS_ALONE(cuWaitExternalSemaphoresAsync, nullptr, nullptr, 0, stream),
        ORDERS_ALONE(cuStreamWaitValue32, stream, to, 1, 0),
        ORDERS_ALONE(cuStreamWaitValue64, stream, to, 1, 0),
        ORDERS_ALONE(cuStreamBatchMemOp, stream, 0, nullptr, 0),
        ORDERS_ALONE(cuCtxWaitEvent, context, event),
        ORDERS_ALONE(cuGreenCtxWaitEvent, nullptr, event),
        ORDERS_ALONE(cuStreamDestroy, otherStream),
  };
}

// What the quarantine holds of a pool goes back first.
#define USES_POOL(api, ...)                                                            \
  ROW(api, CALL(cuMemAllocAsync, &got, 64, stream); CALL(cuMemFreeAsync, got, stream); \
      CALL(cuCtxSynchronize); ACCEPTED(api, __VA_ARGS__);                              \
      EXPECT_FALSE(fake::state().allocations.contains(got)))

std::vector<Handlers::Row> Handlers::queryRows() {
  static CUpointer_attribute size = CU_POINTER_ATTRIBUTE_RANGE_SIZE;
  static constexpr auto kAttach = [](CUstream, CUdeviceptr, size_t length, unsigned) {
    return length == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  };
  return {
    ROW(cuMemGetAddressRange, CALL(cuMemGetAddressRange, &got, &bytes, to + 8);
        EXPECT_EQ(bytes, kBytes);
        EXPECT_EQ(CALL(cuMemGetAddressRange, &got, &bytes, to + kBytes), CUDA_ERROR_NOT_FOUND)),
        ROW(cuPointerGetAttribute, CALL(cuPointerGetAttribute, &bytes, size, from);
            EXPECT_EQ(bytes, 2 * kBytes)),
        ROW(cuPointerGetAttributes, void* value = &bytes;
            CALL(cuPointerGetAttributes, 1, &size, &value, to); EXPECT_EQ(bytes, kBytes)),
        ROW(cuStreamAttachMemAsync,
            EXPECT_EQ(CALL_WITH(kAttach, cuStreamAttachMemAsync, stream, to, kBytes, 0),
                      CUDA_SUCCESS)),
        ROW(cuMemGetInfo, const size_t before = fake::state().freeBytes;
            CALL(cuMemFree, allocate(kBytes)); size_t total = 0; CALL(cuMemGetInfo, &bytes, &total);
            EXPECT_EQ(bytes, before)),
        USES_POOL(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes),
        USES_POOL(cuMemPoolTrimTo, pool, 0), USES_POOL(cuMemPoolDestroy, pool),
        USES_POOL(cuDevicePrimaryCtxRelease, 0),
        ROW(
            cuMemPoolCreate, for (const size_t limit : {size_t{0}, kBytes}) {
              auto* own = reinterpret_cast<CUmemoryPool>(&host[limit]);
              const CUmemPoolProps properties{.maxSize = limit};
              ACCEPTED(cuMemPoolCreate, &own, &properties);
              CALL(cuMemAllocFromPoolAsync, &got, kBytes, own, stream);
              EXPECT_EQ(fake::state().allocations.at(got).sizeBytes,
                        limit != 0 ? kBytes : kBytes + abi::kGapBytes);
            }),
  };
}

// A pointer from before is freed, and its address is not handed out again.
#define ENDS_CONTEXT_AS(symbol, api, ...)              \
  Row {                                                \
    symbol, [&] {                                      \
      CUcontext ending = fake::newContext(1);          \
      cuCtxPushCurrent(ending);                        \
      got = allocate(kPageBytes);                      \
      checkedCall(symbol, __LINE__, api)(__VA_ARGS__); \
      ending->device = -1;                             \
      cuCtxPopCurrent(nullptr);                        \
      EXPECT_NE(allocate(kPageBytes), got);            \
      EXPECT_TRUE(isFreed(launch(got)));               \
    }                                                  \
  }
#define ENDS_CONTEXT(api, ...) ENDS_CONTEXT_AS(CUDAMEM_QUOTE(api), api, __VA_ARGS__)

std::vector<Handlers::Row> Handlers::lifetimeRows() {
  return {
    ROW(cuDeviceGet, CUdevice device = 0; CALL(cuDeviceGet, &device, 1); EXPECT_EQ(device, 1)),
        ROW(cuCtxSetLimit, CALL(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 2048);
            EXPECT_EQ(context->limits[CU_LIMIT_STACK_SIZE], 2048U)),
        ROW(cuCtxGetLimit, CALL(cuCtxGetLimit, &bytes, CU_LIMIT_STACK_SIZE);
            EXPECT_EQ(bytes, 2048U)),
        ENDS_CONTEXT(cuCtxDestroy, ending),
        ENDS_CONTEXT_AS("cuDevicePrimaryCtxReset", cuDevicePrimaryCtxReset, 1),
        ENDS_CONTEXT(cuDevicePrimaryCtxReset, 1),
        // A module that is loaded in its place is given the State again.
        ROW(cuModuleUnload, launch(to);
            auto& symbol = context->module.globals.at(abi::kStateSymbol);
            const auto before = symbol; ACCEPTED(cuModuleUnload, &context->module);
            std::ranges::fill(symbol, std::byte{}); launch(to); EXPECT_EQ(symbol, before)),
        // One that we never used changes nothing.
        ROW(cuLibraryUnload,
            EXPECT_EQ(ACCEPTED(cuLibraryUnload, reinterpret_cast<CUlibrary>(&host)), CUDA_SUCCESS);
            EXPECT_EQ(launch(to).size, kBytes)),
  };
}

TEST_F(Handlers, Launches) { check(launchRows()); }
TEST_F(Handlers, Graphs) { check(graphRows()); }
TEST_F(Handlers, Waits) { check(waitRows()); }
TEST_F(Handlers, Queries) { check(queryRows()); }
TEST_F(Handlers, Images) { check(imageRows()); }
TEST_F(Handlers, Lifetimes) { check(lifetimeRows()); }

TEST_F(Handlers, ANodeOfAGreenContextStaysInIt) {
  const CUDA_KERNEL_NODE_PARAMS wanted{
      kernel, 1, 1, 1, 32, 1, 1, 0, params, nullptr, nullptr, fake::newGreenContext(context)};
  CUgraphNode node = nullptr;
  graph = {};
  CALL(cuGraphAddKernelNode, &node, &graph, nullptr, 0, &wanted);
  CALL(cuGraphInstantiateWithFlags, &exec, &graph, 0);
  EXPECT_EQ(reinterpret_cast<CUgraph>(exec)->nodes[0].kernel.func, kernel);
}

TEST_F(Handlers, HaveARowEach) {
  std::set<std::string> listed;
  for (const auto& rows : {allocationRows(), copyRows(), launchRows(), graphRows(), waitRows(),
                           queryRows(), lifetimeRows(), imageRows(), textureRows()}) {
    for (const Row& row : rows) listed.insert(row.symbol);
  }
  std::set<std::string> intercepted;
  for (const std::string name : {
#include "cuda_names.inc"
       }) {
    for (const char* version : {"", "_v2", "_v3"}) {
      const std::string symbol = name + version;
      abi::CallSite site{.api = symbol.c_str()};
      if (!name.starts_with("cuda") && __cudamem_call_begin(&site, &site) != &site)
        intercepted.insert(symbol);
    }
  }
  EXPECT_THAT(listed, testing::ContainerEq(intercepted));
}

}  // namespace cudamem::test
