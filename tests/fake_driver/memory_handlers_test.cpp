// The rows for allocations, copies and textures.

#include "handlers.h"

namespace cudamem::test {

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
TEST_F(Handlers, Textures) { check(textureRows()); }

}  // namespace cudamem::test
