// Allocating and freeing.
#include "core/align.h"
#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

using core::Deallocator;
using core::Grant;
using core::MemoryKind;

constexpr uint64_t kUsualPitchAlignment = 512;

template <MemoryKind Kind>
constexpr auto kAllocate = [](auto call, auto* out, size_t sizeBytes, auto... rest) {
  const core::StreamHandle stream =
      kHasStream<decltype(rest)...> ? call.stream(streamAmong(rest...)) : 0;
  if (stream != 0) cuda::observeWaits(call->process.order);
  const core::AllocationRequest request{Kind, sizeBytes, stream};
  constexpr bool kIsPlain = (std::is_same_v<decltype(rest), CUstream> && ...);
  if (const uint64_t base =
          kIsPlain && out != nullptr ? call->allocator.recycle(call.host(), request) : 0) {
    *out = fromAddress<std::remove_pointer_t<decltype(out)>>(base);
    return core::kSuccess;
  }
  return call->allocator.allocate(call.host(), request, [&](uint64_t extraBytes) {
    const Status status = call(out, sizeBytes + extraBytes, rest...);
    return Grant{status, status == core::kSuccess ? toAddress(*out) : 0, sizeBytes, extraBytes};
  });
};

// Makes room behind `layers` of `layerRows` rows by asking for more layers.
template <class Call>
Status allocateLayers(const Call& call, uint64_t widthBytes, uint64_t layerRows, uint64_t layers,
                      core::FunctionRef<Status(uint64_t layers, core::Rows& got)> allocate) {
  uint64_t layerBytes = 0;
  uint64_t estimateBytes = 0;
  if (__builtin_mul_overflow(core::alignUp(widthBytes, kUsualPitchAlignment), layerRows,
                             &layerBytes) ||
      __builtin_mul_overflow(layerBytes, layers, &estimateBytes)) {
    estimateBytes = 0;
  }
  return call->allocator.allocate(
      call.host(), {MemoryKind::Device, estimateBytes}, [&](uint64_t extraBytes) {
        const uint64_t extraLayers = extraBytes != 0 ? core::divideUp(extraBytes, layerBytes) : 0;
        core::Rows got;
        const Status status = allocate(layers + extraLayers, got);
        const uint64_t gotLayerBytes = got.pitchBytes * layerRows;
        return Grant{status, got.address, gotLayerBytes * layers, gotLayerBytes * extraLayers};
      });
}

constexpr auto kAllocatePitched = [](auto call, auto* out, size_t* pitch, size_t widthBytes,
                                     size_t height, auto... rest) {
  return allocateLayers(call, widthBytes, 1, height, [&](uint64_t rows, core::Rows& got) {
    const Status status = call(out, pitch, widthBytes, rows, rest...);
    if (status == core::kSuccess) got = {.address = toAddress(*out), .pitchBytes = *pitch};
    return status;
  });
};

constexpr auto kAllocate3D = [](auto call, cudaPitchedPtr* out, cudaExtent extent) {
  return allocateLayers(
      call, extent.width, extent.height, extent.depth, [&](uint64_t depth, core::Rows& got) {
        const Status status = call(out, cudaExtent{extent.width, extent.height, depth});
        if (status == core::kSuccess)
          got = {.address = toAddress(out->ptr), .pitchBytes = out->pitch};
        return status;
      });
};

template <Deallocator Family>
constexpr auto kFree = [](auto call, auto pointer, auto... stream) {
  const core::StreamHandle handle = sizeof...(stream) != 0 ? call.stream(stream...) : 0;
  if (handle != 0) cuda::observeWaits(call->process.order);
  return call->allocator.free(
      call.host(), Family, toAddress(pointer), handle,
      [&](uint64_t address) { return call(fromAddress<decltype(pointer)>(address), stream...); });
};

constexpr auto kRegister = [](auto call, void* pointer, size_t sizeBytes, unsigned flags) {
  const Status status = call(pointer, sizeBytes, flags);
  if (status == core::kSuccess)
    call->allocator.addRegistration(call.host(), toAddress(pointer), sizeBytes);
  return status;
};

constexpr auto kRemove = [](auto call, auto pointer) {
  call->allocator.remove(call.host(), toAddress(pointer));
  return call(pointer);
};

constexpr auto kMap = [](auto call, CUdeviceptr base, size_t sizeBytes, auto... rest) {
  const Status status = call(base, sizeBytes, rest...);
  if (status == core::kSuccess) {
    call->allocator.add(call.host(), MemoryKind::Mapping, {base, base + sizeBytes});
  }
  return status;
};

constexpr auto kUnmap = [](auto call, CUdeviceptr base, size_t sizeBytes) {
  const Status status = call(base, sizeBytes);
  if (status == core::kSuccess) call->allocator.unmap({base, base + sizeBytes});
  return status;
};

constexpr auto kExport = [](auto call, auto* handle, auto pointer) {
  call->allocator.markExported(toAddress(pointer));
  return call(handle, pointer);
};

template <MemoryKind Kind>
constexpr auto kImport = [](auto call, auto* out, auto... rest) {
  const Status status = call(out, rest...);
  if (status != core::kSuccess) return status;
  if (const auto info = call->process.backend.queryPointer(toAddress(*out))) {
    call->allocator.add(call.host(), Kind, {info->base, info->base + info->sizeBytes});
    call->allocator.markExported(info->base);
  }
  return status;
};

constexpr auto kNeedsMemory = [](auto call, auto... args) {
  return call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(args...); });
};

}  // namespace

std::span<const Interceptor> allocationInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaMalloc, kAllocate<MemoryKind::Device>),
      CUDAMEM_INTERCEPT(cuMemAlloc, kAllocate<MemoryKind::Device>),
      CUDAMEM_INTERCEPT(cudaMallocManaged, kAllocate<MemoryKind::Managed>),
      CUDAMEM_INTERCEPT(cuMemAllocManaged, kAllocate<MemoryKind::Managed>),
      CUDAMEM_INTERCEPT(cudaMallocHost, kAllocate<MemoryKind::Pinned>),
      CUDAMEM_INTERCEPT(cudaHostAlloc, kAllocate<MemoryKind::Pinned>),
      CUDAMEM_INTERCEPT(cuMemAllocHost, kAllocate<MemoryKind::Pinned>),
      CUDAMEM_INTERCEPT(cuMemHostAlloc, kAllocate<MemoryKind::Pinned>),
      CUDAMEM_INTERCEPT(cudaMallocAsync, kAllocate<MemoryKind::StreamOrdered>),
      CUDAMEM_INTERCEPT(cudaMallocFromPoolAsync, kAllocate<MemoryKind::StreamOrdered>),
      CUDAMEM_INTERCEPT(cuMemAllocAsync, kAllocate<MemoryKind::StreamOrdered>),
      CUDAMEM_INTERCEPT(cuMemAllocFromPoolAsync, kAllocate<MemoryKind::StreamOrdered>),
      CUDAMEM_INTERCEPT(cudaMallocPitch, kAllocatePitched),
      CUDAMEM_INTERCEPT(cuMemAllocPitch, kAllocatePitched),
      CUDAMEM_INTERCEPT(cudaMalloc3D, kAllocate3D),

      CUDAMEM_INTERCEPT(cudaFree, kFree<Deallocator::Device>),
      CUDAMEM_INTERCEPT(cuMemFree, kFree<Deallocator::Device>),
      CUDAMEM_INTERCEPT(cudaFreeHost, kFree<Deallocator::Host>),
      CUDAMEM_INTERCEPT(cuMemFreeHost, kFree<Deallocator::Host>),
      CUDAMEM_INTERCEPT(cudaFreeAsync, kFree<Deallocator::StreamOrdered>),
      CUDAMEM_INTERCEPT(cuMemFreeAsync, kFree<Deallocator::StreamOrdered>),

      CUDAMEM_INTERCEPT(cudaHostRegister, kRegister),
      CUDAMEM_INTERCEPT(cuMemHostRegister, kRegister),
      CUDAMEM_INTERCEPT(cudaHostUnregister, kRemove),
      CUDAMEM_INTERCEPT(cuMemHostUnregister, kRemove),
      CUDAMEM_INTERCEPT(cuMemMap, kMap),
      CUDAMEM_INTERCEPT(cuMemUnmap, kUnmap),

      CUDAMEM_INTERCEPT(cudaIpcGetMemHandle, kExport),
      CUDAMEM_INTERCEPT(cuIpcGetMemHandle, kExport),
      CUDAMEM_INTERCEPT(cudaMemPoolExportPointer, kExport),
      CUDAMEM_INTERCEPT(cuMemPoolExportPointer, kExport),
      CUDAMEM_INTERCEPT(cudaIpcOpenMemHandle, kImport<MemoryKind::Imported>),
      CUDAMEM_INTERCEPT(cuIpcOpenMemHandle, kImport<MemoryKind::Imported>),
      CUDAMEM_INTERCEPT(cudaMemPoolImportPointer, kImport<MemoryKind::StreamOrdered>),
      CUDAMEM_INTERCEPT(cuMemPoolImportPointer, kImport<MemoryKind::StreamOrdered>),
      CUDAMEM_INTERCEPT(cudaIpcCloseMemHandle, kRemove),
      CUDAMEM_INTERCEPT(cuIpcCloseMemHandle, kRemove),

      CUDAMEM_INTERCEPT(cudaMallocArray, kNeedsMemory),
      CUDAMEM_INTERCEPT(cudaMalloc3DArray, kNeedsMemory),
      CUDAMEM_INTERCEPT(cudaMallocMipmappedArray, kNeedsMemory),
      CUDAMEM_INTERCEPT(cuArrayCreate, kNeedsMemory),
      CUDAMEM_INTERCEPT(cuArray3DCreate, kNeedsMemory),
      CUDAMEM_INTERCEPT(cuMipmappedArrayCreate, kNeedsMemory),
      CUDAMEM_INTERCEPT(cuMemCreate, kNeedsMemory),
  };
  return kRows;
}

}  // namespace cudamem::intercept
