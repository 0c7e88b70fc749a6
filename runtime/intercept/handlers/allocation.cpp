// Allocating and freeing.

#include "intercept/handlers/interceptor.h"
#include "support/align.h"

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
  core::AllocationRequest request{Kind, sizeBytes, stream};
  [[maybe_unused]] const auto notePool = [&](auto argument) {
    if constexpr (std::is_same_v<decltype(argument), CUmemoryPool>) request.pool = argument;
  };
  (notePool(rest), ...);
  return call->allocator.allocate(call.host(), request, [&](uint64_t extraBytes) {
    const Status status = call(out, sizeBytes + extraBytes, rest...);
    return Grant{status, status == core::kSuccess ? toAddress(*out) : 0, sizeBytes, extraBytes};
  });
};

// Makes room behind the rows by asking for more of them.
template <class Call>
Status allocateRows(const Call& call, uint64_t widthBytes, uint64_t rows,
                    core::FunctionRef<Status(uint64_t rows, core::Rows& got)> allocate) {
  const uint64_t rowBytes = core::alignUp(widthBytes, kUsualPitchAlignment);
  uint64_t estimateBytes = 0;
  if (__builtin_mul_overflow(rowBytes, rows, &estimateBytes)) estimateBytes = 0;
  return call->allocator.allocate(
      call.host(), {MemoryKind::Device, estimateBytes}, [&](uint64_t extraBytes) {
        const uint64_t extraRows = extraBytes != 0 ? core::divideUp(extraBytes, rowBytes) : 0;
        core::Rows got;
        const Status status = allocate(rows + extraRows, got);
        return Grant{status,         got.address, got.pitchBytes * rows, got.pitchBytes * extraRows,
                     got.pitchBytes, widthBytes};
      });
}

constexpr auto kAllocatePitched = [](auto call, auto* out, size_t* pitch, size_t widthBytes,
                                     size_t height, auto... rest) {
  return allocateRows(call, widthBytes, height, [&](uint64_t rows, core::Rows& got) {
    const Status status = call(out, pitch, widthBytes, rows, rest...);
    if (status == core::kSuccess) got = {.address = toAddress(*out), .pitchBytes = *pitch};
    return status;
  });
};

// As one tall layer, since one more layer may be as large as all the rest.
constexpr auto kAllocate3D = [](auto call, cudaPitchedPtr* out, cudaExtent extent) {
  size_t allRows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &allRows) || allRows == 0)
    return call(out, extent);
  return allocateRows(call, extent.width, allRows, [&](uint64_t rows, core::Rows& got) {
    const Status status = call(out, cudaExtent{extent.width, rows, 1});
    if (status != core::kSuccess) return status;
    out->ysize = extent.height;
    got = {.address = toAddress(out->ptr), .pitchBytes = out->pitch};
    return status;
  });
};

template <Deallocator Family>
constexpr auto kFree = [](auto call, auto pointer, auto... stream) {
  const core::StreamHandle handle = sizeof...(stream) != 0 ? call.stream(stream...) : 0;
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
  if (status == core::kSuccess) call->allocator.addImported(call.host(), Kind, toAddress(*out));
  return status;
};

constexpr auto kNeedsMemory = [](auto call, auto... args) {
  return call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(args...); });
};

constexpr auto kCreate = [](auto call, auto* handle, size_t sizeBytes, auto... rest) {
  call->allocator.makeRoomFor(call.host(), sizeBytes);
  return kNeedsMemory(call, handle, sizeBytes, rest...);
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
      CUDAMEM_INTERCEPT(cuMemCreate, kCreate),
  };
  return kRows;
}

}  // namespace cudamem::intercept
