// Every function of the driver that we intercept, from a table.

#include <algorithm>
#include <functional>

#define __SANITIZE_CUDAMEM__ 1  // NOLINT(bugprone-reserved-identifier)
#include "device/textures.h"
#include "include/cudamem.h"
#include "program.h"

namespace cudamem::test {
namespace {

constexpr size_t kBytes = 1024;
constexpr size_t kPageBytes = size_t{2} << 20;

// Stands in for a function whose work does not matter here.
template <class Function>
struct Accepts;
template <class... Args>
struct Accepts<CUresult(Args...)> {
  static CUresult call(Args... /*args*/) { return CUDA_SUCCESS; }
};
#define ACCEPTED(api, ...) CALL_WITH(Accepts<decltype(api)>::call, api, __VA_ARGS__)

// For an older version, which cuda.h no longer declares.
template <class... Args>
void acceptedAs(const char* symbol, Args... args) {
  checkedCall(symbol, __LINE__, Accepts<CUresult(Args...)>::call)(args...);
}

// The same, but like the driver it refuses arguments that have been made null.
template <class Function>
struct Compares;
template <class... Args>
struct Compares<CUresult(Args...)> {
  static inline std::tuple<Args...> written;
  static CUresult call(Args... args) {
    const auto isSame = [](const auto& one, const auto& other) {
      if constexpr (requires { one == other; }) return one == other;
      return true;
    };
    const auto areSame = [&](const Args&... originals) { return (isSame(originals, args) && ...); };
    return std::apply(areSame, written) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
};
#define COMPARED(api, ...)                           \
  (Compares<decltype(api)>::written = {__VA_ARGS__}, \
   CALL_WITH(Compares<decltype(api)>::call, api, __VA_ARGS__))

class Handlers : public Program {
 public:
  struct Row {
    const char* symbol;
    std::function<void()> check;
  };
#define ROW(api, ...)                        \
  Row {                                      \
    CUDAMEM_QUOTE(api), [&] { __VA_ARGS__; } \
  }

  void SetUp() override {
    start();
    to = allocate(kBytes);
    from = allocate(2 * kBytes);
    kernel = kernelIn(context);
    full = &context->module.functions.at("fill__cudamem_full_ab");
  }

  std::vector<Row> allocationRows();
  std::vector<Row> copyRows();
  std::vector<Row> launchRows();
  std::vector<Row> graphRows();
  std::vector<Row> waitRows();
  std::vector<Row> queryRows();
  std::vector<Row> lifetimeRows();
  std::vector<Row> imageRows();
  std::vector<Row> textureRows();

  // What a graph's kernel would make of it.
  std::string faultOfFetch(uint64_t key, int32_t index) {
    launch(to);
    ACCEPTED(cuGraphLaunch, exec, stream);
    const auto [address, sizeBytes, bounds] =
        device::useOfBadTexture(stateIn(context), key, index, {});
    if (sizeBytes == 0 ||
        device::fits({address, sizeBytes, abi::AccessTraits(0)}, bounds.base, bounds.size))
      return "";
    return isFreed(bounds) ? "freed" : "outside";
  }

  CUgraphExec instantiateKernel() {
    const CUDA_KERNEL_NODE_PARAMS wanted{kernel, 1, 1, 1, 32, 1, 1, 0, params};
    CUgraphNode node = nullptr;
    CUgraphExec made = nullptr;
    graph = {};
    CALL(cuGraphAddKernelNode, &node, &graph, nullptr, 0, &wanted);
    CALL(cuGraphInstantiateWithFlags, &made, &graph, 0);
    return made;
  }

  [[gnu::noinline]] void instantiateCopyOfLocal() {
    int local = 0;
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    ACCEPTED(cuMemcpyHtoDAsync, to, &local, sizeof local, stream);
    cuStreamEndCapture(stream, nullptr);
    graph = {{{CU_GRAPH_NODE_TYPE_MEMCPY, reinterpret_cast<CUdeviceptr>(&local)}}};
    ACCEPTED(cuGraphInstantiateWithFlags, &exec, &graph, 0);
  }

  void check(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      SCOPED_TRACE(row.symbol);
      row.check();
      EXPECT_EQ(takeFindings(), "");
    }
  }

  CUdeviceptr to = 0;
  CUdeviceptr from = 0;
  CUdeviceptr got = 0;
  void** gotHost = reinterpret_cast<void**>(&got);
  size_t bytes = 0;
  int number = 0;
  std::array<char, 2 * kBytes> host{};
  CUfunction kernel = nullptr;
  CUfunction full = nullptr;
  void* params[1] = {&to};
  CUevent event = reinterpret_cast<CUevent>(&number);
  CUmemoryPool pool = fake::defaultPool(0);
  CUgraph_st graph;
  CUgraphExec exec = nullptr;
};

// The block has its own bounds, and a gap that the program never sees.
#define ALLOCATES(api, ...)                                                                      \
  ROW(api, EXPECT_EQ(CALL(api, __VA_ARGS__), CUDA_SUCCESS); EXPECT_EQ(launch(got).size, kBytes); \
      EXPECT_GE(fake::state().allocations.at(got).sizeBytes, kBytes + abi::kGapBytes))
// The block is freed from then on, and a second free fails as it would have.
#define FREES(api, allocation, ...)                                     \
  ROW(api, allocation; EXPECT_EQ(CALL(api, __VA_ARGS__), CUDA_SUCCESS); \
      EXPECT_TRUE(isFreed(launch(got)));                                \
      EXPECT_EQ(CALL(api, __VA_ARGS__), CUDA_ERROR_INVALID_VALUE);      \
      EXPECT_EQ(takeFindings(), "double-free"))
// Another process may be waiting for the block, so it is not held back.
#define EXPORTS(api)                                                                  \
  ROW(api, got = allocate(kBytes); ACCEPTED(api, nullptr, got); CALL(cuMemFree, got); \
      EXPECT_FALSE(fake::state().allocations.contains(got)))
// It gets a second try, with what the quarantine held.
#define NEEDS_MEMORY(api, ...)                                                                \
  ROW(                                                                                        \
      api, got = allocate(kBytes); CALL(cuMemFree, got); static CUdeviceptr held; held = got; \
      const auto real =                                                                       \
          [](auto...) {                                                                       \
            return fake::state().allocations.contains(held) ? CUDA_ERROR_OUT_OF_MEMORY        \
                                                            : CUDA_SUCCESS;                   \
          };                                                                                  \
      EXPECT_EQ(CALL_WITH(real, api, __VA_ARGS__), CUDA_SUCCESS))

std::vector<Handlers::Row> Handlers::allocationRows() {
  static constexpr auto kImport = [](CUdeviceptr* out, auto...) { return cuMemAlloc(out, kBytes); };
  static constexpr auto kClose = [](CUdeviceptr base) { return cuMemFree(base); };
  return {
    ALLOCATES(cuMemAlloc, &got, kBytes), ALLOCATES(cuMemAllocManaged, &got, kBytes, 1),
        ALLOCATES(cuMemAllocHost, gotHost, kBytes), ALLOCATES(cuMemHostAlloc, gotHost, kBytes, 0),
        ALLOCATES(cuMemAllocAsync, &got, kBytes, stream),
        ALLOCATES(cuMemAllocFromPoolAsync, &got, kBytes, pool, stream),
        ALLOCATES(cuMemAllocPitch, &got, &bytes, 100, 2, 4),
        FREES(cuMemFree, got = allocate(kBytes), got),
        FREES(cuMemFreeHost, CALL(cuMemAllocHost, gotHost, kBytes), *gotHost),
        FREES(cuMemFreeAsync, CALL(cuMemAllocAsync, &got, kBytes, stream), got, stream),
        ROW(cuMemHostRegister, CALL(cuMemHostRegister, host.data(), 100, 0);
            EXPECT_EQ(launch(reinterpret_cast<CUdeviceptr>(&host)).size, 100U)),
        ROW(cuMemHostUnregister, ACCEPTED(cuMemHostUnregister, host.data());
            EXPECT_EQ(launch(reinterpret_cast<CUdeviceptr>(&host)).size, 0U)),
        ROW(cuMemMap, cuMemAddressReserve(&got, kPageBytes, 0, 0, 0);
            CALL(cuMemMap, got, kPageBytes, 0, 0, 0); EXPECT_EQ(launch(got).size, kPageBytes)),
        ROW(cuMemUnmap, CALL(cuMemUnmap, got, kPageBytes); EXPECT_EQ(launch(got + 4096).size, 0U)),
        EXPORTS(cuIpcGetMemHandle), EXPORTS(cuMemPoolExportPointer),
        ROW(cuMemPoolImportPointer, CALL_WITH(kImport, cuMemPoolImportPointer, &got, pool, nullptr);
            launch(to); EXPECT_EQ(entryIn(context, got + 8).base, got)),
        ROW(cuIpcOpenMemHandle, CALL_WITH(kImport, cuIpcOpenMemHandle, &got, CUipcMemHandle{}, 0);
            launch(to); EXPECT_EQ(entryIn(context, got + 8).base, got)),
        ROW(cuIpcCloseMemHandle, CALL(cuCtxSynchronize);
            CALL_WITH(kClose, cuIpcCloseMemHandle, got); launch(to);
            EXPECT_EQ(entryIn(context, got + 8).base, 0U)),
        NEEDS_MEMORY(cuArrayCreate, nullptr, nullptr),
        NEEDS_MEMORY(cuArray3DCreate, nullptr, nullptr),
        NEEDS_MEMORY(cuMipmappedArrayCreate, nullptr, nullptr, 1),
        NEEDS_MEMORY(cuMemCreate, nullptr, kPageBytes, nullptr, 0),
  };
}

// With `bytes` at the size of `to` it goes through. With more it is a finding, and is refused.
#define COPIES_AFTER(setUp, api, ...)                                        \
  ROW(                                                                       \
      api, for (const size_t size : {kBytes, kBytes + 8}) {                  \
        bytes = size;                                                        \
        setUp;                                                               \
        EXPECT_EQ(COMPARED(api, __VA_ARGS__),                                \
                  size == kBytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE); \
        EXPECT_EQ(takeFindings(), size == kBytes ? "" : "out-of-bounds");    \
      })
#define COPIES(api, ...) COPIES_AFTER(, api, __VA_ARGS__)
#define DESCRIBED(Params, api, ...) \
  COPIES_AFTER(auto described = describe<Params>(*this), api, __VA_ARGS__)

template <class Params>
Params describe(const Handlers& test) {
  Params params{};
  if constexpr (requires { params.memset; }) {
    params.type = CU_GRAPH_NODE_TYPE_MEMSET;
    params.memset = describe<decltype(params.memset)>(test);
  } else if constexpr (requires { params.elementSize; }) {
    params = {.dst = test.to, .elementSize = 4, .width = test.bytes / 4, .height = 1};
  } else if constexpr (requires { params.extent; }) {
    params.src.type = params.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    params.src.op.ptr.ptr = test.from;
    params.dst.op.ptr.ptr = test.to;
    params.extent = {test.bytes / 4, 2, 2};
  } else {
    params.srcMemoryType = params.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    params.srcDevice = test.from;
    params.dstDevice = test.to;
    params.srcPitch = params.dstPitch = params.WidthInBytes = test.bytes / 2;
    params.Height = 2;
    if constexpr (requires { params.Depth; }) params.Depth = 1;
  }
  return params;
}

std::vector<Handlers::Row> Handlers::copyRows() {
  static constexpr CUmemLocation kDevice{CU_MEM_LOCATION_TYPE_DEVICE};
  return {
      COPIES(cuMemcpy, to, from, bytes),
      COPIES(cuMemcpyAsync, to, from, bytes, stream),
      COPIES(cuMemcpyHtoD, to, &host, bytes),
      COPIES(cuMemcpyHtoDAsync, to, &host, bytes, stream),
      COPIES(cuMemcpyDtoH, &host, to, bytes),
      COPIES(cuMemcpyDtoHAsync, &host, to, bytes, stream),
      COPIES(cuMemcpyDtoD, to, from, bytes),
      COPIES(cuMemcpyDtoDAsync, to, from, bytes, stream),
      COPIES(cuMemcpyPeer, to, context, from, context, bytes),
      COPIES(cuMemcpyPeerAsync, to, context, from, context, bytes, stream),
      COPIES(cuMemcpyHtoA, nullptr, 0, reinterpret_cast<void*>(to), bytes),
      COPIES(cuMemcpyHtoAAsync, nullptr, 0, reinterpret_cast<void*>(to), bytes, stream),
      COPIES(cuMemcpyAtoH, reinterpret_cast<void*>(to), nullptr, 0, bytes),
      COPIES(cuMemcpyAtoHAsync, reinterpret_cast<void*>(to), nullptr, 0, bytes, stream),
      COPIES(cuMemcpyDtoA, nullptr, 0, to, bytes),
      COPIES(cuMemcpyAtoD, to, nullptr, 0, bytes),
      COPIES(cuMemcpyBatchAsync, &to, &from, &bytes, 1, nullptr, nullptr, 0, stream),
      DESCRIBED(CUDA_MEMCPY2D, cuMemcpy2D, &described),
      DESCRIBED(CUDA_MEMCPY2D, cuMemcpy2DUnaligned, &described),
      DESCRIBED(CUDA_MEMCPY2D, cuMemcpy2DAsync, &described, stream),
      DESCRIBED(CUDA_MEMCPY3D, cuMemcpy3D, &described),
      DESCRIBED(CUDA_MEMCPY3D, cuMemcpy3DAsync, &described, stream),
      DESCRIBED(CUDA_MEMCPY3D_PEER, cuMemcpy3DPeer, &described),
      DESCRIBED(CUDA_MEMCPY3D_PEER, cuMemcpy3DPeerAsync, &described, stream),
      DESCRIBED(CUDA_MEMCPY3D_BATCH_OP, cuMemcpy3DBatchAsync, 1, &described, 0, stream),

      COPIES(cuMemsetD8, to, 0, bytes),
      COPIES(cuMemsetD8Async, to, 0, bytes, stream),
      COPIES(cuMemsetD16, to, 0, bytes / 2),
      COPIES(cuMemsetD16Async, to, 0, bytes / 2, stream),
      COPIES(cuMemsetD32, to, 0, bytes / 4),
      COPIES(cuMemsetD32Async, to, 0, bytes / 4, stream),
      COPIES(cuMemsetD2D8, to, 512, 0, bytes / 2, 2),
      COPIES(cuMemsetD2D8Async, to, 512, 0, bytes / 2, 2, stream),
      COPIES(cuMemsetD2D16, to, 512, 0, bytes / 4, 2),
      COPIES(cuMemsetD2D16Async, to, 512, 0, bytes / 4, 2, stream),
      COPIES(cuMemsetD2D32, to, 512, 0, bytes / 8, 2),
      COPIES(cuMemsetD2D32Async, to, 512, 0, bytes / 8, 2, stream),
      COPIES(cuStreamWriteValue32, stream, to + bytes - 4, 1, 0),
      COPIES(cuStreamWriteValue64, stream, to + bytes - 8, 1, 0),

      COPIES(cuMemAdvise, to, bytes, CU_MEM_ADVISE_SET_READ_MOSTLY, kDevice),
      COPIES(cuMemPrefetchAsync, to, bytes, kDevice, 0, stream),
      COPIES(cuMemPrefetchBatchAsync, &to, &bytes, 1, nullptr, nullptr, 0, 0, stream),
      COPIES(cuMemDiscardBatchAsync, &to, &bytes, 1, 0, stream),
      COPIES(cuMemDiscardAndPrefetchBatchAsync, &to, &bytes, 1, nullptr, nullptr, 0, 0, stream),

      DESCRIBED(CUDA_MEMCPY3D, cuGraphAddMemcpyNode, nullptr, &graph, nullptr, 0, &described,
                context),
      DESCRIBED(CUDA_MEMCPY3D, cuGraphMemcpyNodeSetParams, nullptr, &described),
      DESCRIBED(CUDA_MEMCPY3D, cuGraphExecMemcpyNodeSetParams, exec, nullptr, &described, context),
      DESCRIBED(CUDA_MEMSET_NODE_PARAMS, cuGraphAddMemsetNode, nullptr, &graph, nullptr, 0,
                &described, context),
      DESCRIBED(CUDA_MEMSET_NODE_PARAMS, cuGraphMemsetNodeSetParams, nullptr, &described),
      DESCRIBED(CUDA_MEMSET_NODE_PARAMS, cuGraphExecMemsetNodeSetParams, exec, nullptr, &described,
                context),
      DESCRIBED(CUgraphNodeParams, cuGraphAddNode, nullptr, &graph, nullptr, nullptr, 0,
                &described),
      DESCRIBED(CUgraphNodeParams, cuGraphNodeSetParams, nullptr, &described),
      DESCRIBED(CUgraphNodeParams, cuGraphExecNodeSetParams, exec, nullptr, &described),
  };
}

// The names of the functions that the real call was given.
std::string asked;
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

// The object that `create` makes is bad from `spoil` on, and no longer after `destroy`.
#define GOES_BAD(api, resource, keyBits, create, spoil, destroy)        \
  ROW(api, const CUDA_RESOURCE_DESC described = resource;               \
      auto handle = reinterpret_cast<CUtexObject>(&described); create;  \
      EXPECT_EQ(faultOfFetch(handle | (keyBits), 0), ""); spoil;        \
      EXPECT_EQ(faultOfFetch(handle | (keyBits), 0), "freed"); destroy; \
      EXPECT_EQ(faultOfFetch(handle | (keyBits), 0), ""))
#define TEXTURE_GOES_BAD(api, resource, spoil)                                                   \
  GOES_BAD(api, resource, 0, ACCEPTED(cuTexObjectCreate, &handle, &described, nullptr, nullptr), \
           spoil, ACCEPTED(cuTexObjectDestroy, handle))
#define SURFACE_GOES_BAD(api)                                                                  \
  GOES_BAD(api, kOfArray, abi::kSurfaceKey, ACCEPTED(cuSurfObjectCreate, &handle, &described), \
           ACCEPTED(cuArrayDestroy, kOfArray.res.array.hArray),                                \
           ACCEPTED(cuSurfObjectDestroy, handle))

std::vector<Handlers::Row> Handlers::textureRows() {
  static const CUDA_RESOURCE_DESC kOfArray{CU_RESOURCE_TYPE_ARRAY,
                                           {.array = {reinterpret_cast<CUarray>(0x10)}}};
  static const CUDA_RESOURCE_DESC kOfLevels{CU_RESOURCE_TYPE_MIPMAPPED_ARRAY,
                                            {.mipmap = {reinterpret_cast<CUmipmappedArray>(0x20)}}};
  static constexpr auto kOfFloats = [](CUdeviceptr address, size_t sizeBytes) {
    return CUDA_RESOURCE_DESC{CU_RESOURCE_TYPE_LINEAR,
                              {.linear = {address, CU_AD_FORMAT_FLOAT, 1, sizeBytes}}};
  };
  static constexpr auto kOfRows = [](CUdeviceptr address, size_t height) {
    return CUDA_RESOURCE_DESC{CU_RESOURCE_TYPE_PITCH2D,
                              {.pitch2D = {address, CU_AD_FORMAT_FLOAT, 2, 8, height, 512}}};
  };
  return {
    TEXTURE_GOES_BAD(cuTexObjectDestroy, kOfFloats(got = allocate(64), 64), CALL(cuMemFree, got)),
        TEXTURE_GOES_BAD(cuArrayDestroy, kOfArray,
                         ACCEPTED(cuArrayDestroy, kOfArray.res.array.hArray)),
        TEXTURE_GOES_BAD(cuMipmappedArrayDestroy, kOfLevels,
                         ACCEPTED(cuMipmappedArrayDestroy, kOfLevels.res.mipmap.hMipmappedArray)),
        SURFACE_GOES_BAD(cuSurfObjectCreate), SURFACE_GOES_BAD(cuSurfObjectDestroy),
        ROW(
            cuTexObjectCreate, got = allocate(576);
            const std::array described{kOfFloats(got, 600), kOfRows(got, 2), kOfRows(got, 3)};
            std::array<CUtexObject, 3> handles{}; for (size_t i = 0; i < handles.size(); ++i) {
              handles[i] = reinterpret_cast<CUtexObject>(&described[i]);
              ACCEPTED(cuTexObjectCreate, &handles[i], &described[i], nullptr, nullptr);
            } EXPECT_EQ(faultOfFetch(handles[0], 143), "");
            EXPECT_EQ(faultOfFetch(handles[0], 144), "outside");
            EXPECT_EQ(faultOfFetch(handles[0], 150), "");
            EXPECT_EQ(faultOfFetch(handles[0], -1), ""); EXPECT_EQ(faultOfFetch(handles[1], 0), "");
            EXPECT_EQ(faultOfFetch(handles[2], 0), "outside")),
  };
}

TEST_F(Handlers, Allocations) { check(allocationRows()); }
TEST_F(Handlers, Copies) { check(copyRows()); }
TEST_F(Handlers, Launches) { check(launchRows()); }
TEST_F(Handlers, Graphs) { check(graphRows()); }
TEST_F(Handlers, Waits) { check(waitRows()); }
TEST_F(Handlers, Queries) { check(queryRows()); }
TEST_F(Handlers, Images) { check(imageRows()); }
TEST_F(Handlers, Textures) { check(textureRows()); }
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

}  // namespace
}  // namespace cudamem::test
