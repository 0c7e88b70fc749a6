// Allocating and freeing, memory pools, and questions about pointers.
#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/api/table.h"

namespace cudamem::cpu {
namespace {

using core::MemoryKind;

constexpr uint64_t kPitchAlignment = 512;

// All pools draw on the same memory, so a pool is only a name and a limit.
struct Pool {
  std::atomic<uint64_t> releaseThreshold = 0;
  uint64_t maxBytes = 0;
};

struct Pools {
  Handles<cudaMemPool_t, Pool> all;
  cudaMemPool_t standard = all.add(std::make_shared<Pool>());
  std::atomic<cudaMemPool_t> current = standard;
};

Pools& pools() {
  static auto* const kPools = new Pools;
  return *kPools;
}

cudaError_t allocate(void** out, size_t sizeBytes, MemoryKind kind, const void* pool = nullptr) {
  if (out == nullptr) return cudaErrorInvalidValue;
  *out = sizeBytes != 0 ? pointerTo(machine().memory.allocate(sizeBytes, kind, pool)) : nullptr;
  return *out != nullptr || sizeBytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

template <MemoryKind Kind>
constexpr auto kAllocate =
    [](void** out, size_t sizeBytes, auto... /*flags*/) { return allocate(out, sizeBytes, Kind); };

cudaError_t allocatePitched(void** out, size_t* pitch, size_t widthBytes, size_t rows) {
  if (pitch == nullptr) return cudaErrorInvalidValue;
  *pitch = core::alignUp(widthBytes, kPitchAlignment);
  size_t sizeBytes = 0;
  if (*pitch < widthBytes || __builtin_mul_overflow(*pitch, rows, &sizeBytes)) {
    return cudaErrorMemoryAllocation;
  }
  return allocate(out, sizeBytes, MemoryKind::Device);
}

cudaError_t allocate3D(cudaPitchedPtr* out, cudaExtent extent) {
  size_t rows = 0;
  if (out == nullptr) return cudaErrorInvalidValue;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) return cudaErrorMemoryAllocation;
  *out = {.xsize = extent.width, .ysize = extent.height};
  return allocatePitched(&out->ptr, &out->pitch, extent.width, rows);
}

// Memory that a graph allocates is taken when it is captured, and kept for every replay.
cudaError_t allocateFromPool(void** out, size_t sizeBytes, cudaMemPool_t pool,
                             cudaStream_t handle) {
  const std::shared_ptr<Stream> stream = context().stream(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  if (pools().all.find(pool) == nullptr) return cudaErrorInvalidValue;
  if (stream->capture() == nullptr) {
    const uint64_t maxBytes = pools().all.find(pool)->maxBytes;
    if (maxBytes != 0 && sizeBytes > maxBytes - machine().memory.bytesInPool(pool))
      return cudaErrorMemoryAllocation;
    return allocate(out, sizeBytes, MemoryKind::StreamOrdered, pool);
  }
  const cudaError_t status = allocate(out, sizeBytes, MemoryKind::Graph, pool);
  if (status != cudaSuccess || sizeBytes == 0) return status;
  return context().submit(handle, cudaGraphNodeTypeMemAlloc, {},
                          {addressOf(*out), addressOf(*out) + sizeBytes});
}

cudaError_t allocateAsync(void** out, size_t sizeBytes, cudaStream_t stream) {
  return allocateFromPool(out, sizeBytes, pools().current, stream);
}

std::optional<MemoryKind> kindOfBlockAt(const void* pointer) {
  const std::optional<core::PointerInfo> block = machine().memory.find(addressOf(pointer));
  if (!block || block->base != addressOf(pointer)) return std::nullopt;
  return block->kind;
}

bool isOnDevice(std::optional<MemoryKind> kind) {
  return kind == MemoryKind::Device || kind == MemoryKind::Managed ||
         kind == MemoryKind::StreamOrdered || kind == MemoryKind::Graph;
}

cudaError_t releaseWhenIdle(void* pointer) {
  const cudaError_t status = context().waitForAll();
  if (status == cudaSuccess) machine().memory.release(addressOf(pointer));
  return status;
}

cudaError_t freeDevice(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  const std::optional<MemoryKind> kind = kindOfBlockAt(pointer);
  if (!isOnDevice(kind)) return cudaErrorInvalidValue;
  return kind == MemoryKind::Graph ? cudaSuccess : releaseWhenIdle(pointer);
}

cudaError_t freeHost(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  return kindOfBlockAt(pointer) == MemoryKind::Pinned ? releaseWhenIdle(pointer)
                                                      : cudaErrorInvalidValue;
}

cudaError_t freeAsync(void* pointer, cudaStream_t handle) {
  const std::optional<MemoryKind> kind = kindOfBlockAt(pointer);
  const std::shared_ptr<Stream> stream = context().stream(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  if (kind == MemoryKind::Graph && stream->capture() != nullptr) {
    return context().submit(handle, cudaGraphNodeTypeMemFree, {}, {addressOf(pointer)});
  }
  if (pointer == nullptr || kind == MemoryKind::Graph) return cudaSuccess;
  if (!isOnDevice(kind) || stream->capture() != nullptr) return cudaErrorInvalidValue;
  return context().submit(handle, cudaGraphNodeTypeMemFree,
                          [pointer] { machine().memory.release(addressOf(pointer)); });
}

cudaError_t registerHost(void* pointer, size_t sizeBytes, unsigned /*flags*/) {
  if (pointer == nullptr || sizeBytes == 0) return cudaErrorInvalidValue;
  return machine().memory.registerHost(addressOf(pointer), sizeBytes)
             ? cudaSuccess
             : cudaErrorHostMemoryAlreadyRegistered;
}

cudaError_t unregisterHost(void* pointer) {
  return kindOfBlockAt(pointer) == MemoryKind::Registered ? releaseWhenIdle(pointer)
                                                          : cudaErrorHostMemoryNotRegistered;
}

cudaError_t pointerAttributes(cudaPointerAttributes* out, const void* pointer) {
  const std::optional<core::PointerInfo> block = machine().memory.find(addressOf(pointer));
  cudaPointerAttributes attributes{};
  attributes.type = cudaMemoryTypeDevice;
  if (!block) {
    attributes.type = cudaMemoryTypeUnregistered;
    attributes.device = cudaInvalidDeviceId;
  } else if (block->kind == MemoryKind::Managed) {
    attributes.type = cudaMemoryTypeManaged;
  } else if (block->kind == MemoryKind::Pinned || block->kind == MemoryKind::Registered) {
    attributes.type = cudaMemoryTypeHost;
  }
  if (block) attributes.devicePointer = const_cast<void*>(pointer);
  if (attributes.type != cudaMemoryTypeDevice) attributes.hostPointer = const_cast<void*>(pointer);
  return answer(out, attributes);
}

cudaError_t devicePointer(void** out, void* pointer, unsigned /*flags*/) {
  cudaPointerAttributes attributes{};
  pointerAttributes(&attributes, pointer);
  const bool isMapped = attributes.devicePointer != nullptr && attributes.hostPointer != nullptr;
  return isMapped ? answer(out, pointer) : cudaErrorInvalidValue;
}

cudaError_t memoryInfo(size_t* freeBytes, size_t* totalBytes) {
  answer(freeBytes, machine().memory.freeBytes());
  answer(totalBytes, machine().memory.totalBytes());
  return cudaSuccess;
}

cudaError_t setPoolAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  const std::shared_ptr<Pool> pool = pools().all.find(handle);
  if (pool == nullptr || value == nullptr) return cudaErrorInvalidValue;
  if (attribute == cudaMemPoolAttrReleaseThreshold) {
    pool->releaseThreshold = *static_cast<uint64_t*>(value);
  }
  return cudaSuccess;
}

cudaError_t poolAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  const std::shared_ptr<Pool> pool = pools().all.find(handle);
  if (pool == nullptr) return cudaErrorInvalidValue;
  auto* number = static_cast<uint64_t*>(value);
  if (attribute == cudaMemPoolAttrReleaseThreshold)
    return answer(number, pool->releaseThreshold.load());
  if (attribute == cudaMemPoolAttrUsedMemCurrent ||
      attribute == cudaMemPoolAttrReservedMemCurrent) {
    return answer(number, machine().memory.bytesInPool(handle));
  }
  machine().refuse("cudaMemPoolGetAttribute for attribute " + std::to_string(attribute));
}

constexpr auto kStandardPool = [](cudaMemPool_t* out, int) {
  return answer(out, pools().standard);
};
constexpr auto kCurrentPool = [](cudaMemPool_t* out, int) {
  return answer(out, pools().current.load());
};
constexpr auto kSetPool = [](int, cudaMemPool_t pool) {
  if (pools().all.find(pool) == nullptr) return cudaErrorInvalidValue;
  pools().current = pool;
  return cudaSuccess;
};
constexpr auto kSetPoolAt = [](cudaMemLocation*, cudaMemAllocationType, cudaMemPool_t pool) {
  return kSetPool(0, pool);
};
constexpr auto kCreatePool = [](cudaMemPool_t* out, const cudaMemPoolProps* properties) {
  if (properties == nullptr) return cudaErrorInvalidValue;
  auto pool = std::make_shared<Pool>();
  pool->maxBytes = properties->maxSize;
  return answer(out, pools().all.add(std::move(pool)));
};
constexpr auto kDestroyPool = [](cudaMemPool_t pool) {
  if (pool == pools().standard || !pools().all.remove(pool)) return cudaErrorInvalidValue;
  pools().current.compare_exchange_strong(pool, pools().standard);
  return cudaSuccess;
};

}  // namespace

const void* customPool(const void* named) {
  const void* pool = named != nullptr ? named : pools().current.load();
  return pool != pools().standard ? pool : nullptr;
}

std::span<const ApiRow> allocationFunctions() {
  static const ApiRow kRows[] = {
      CUDAMEM_API(cudaMalloc, kAllocate<MemoryKind::Device>),
      CUDAMEM_API(cudaMallocManaged, kAllocate<MemoryKind::Managed>),
      CUDAMEM_API(cudaMallocHost, kAllocate<MemoryKind::Pinned>),
      CUDAMEM_API(cudaHostAlloc, kAllocate<MemoryKind::Pinned>),
      CUDAMEM_API(cudaMallocPitch, allocatePitched),
      CUDAMEM_API(cudaMalloc3D, allocate3D),
      CUDAMEM_API(cudaMallocAsync, allocateAsync),
      CUDAMEM_API(cudaMallocFromPoolAsync, allocateFromPool),
      CUDAMEM_API(cudaFree, freeDevice),
      CUDAMEM_API(cudaFreeHost, freeHost),
      CUDAMEM_API(cudaFreeAsync, freeAsync),
      CUDAMEM_API(cudaHostRegister, registerHost),
      CUDAMEM_API(cudaHostUnregister, unregisterHost),
      CUDAMEM_API(cudaHostGetDevicePointer, devicePointer),
      CUDAMEM_API(cudaPointerGetAttributes, pointerAttributes),
      CUDAMEM_API(cudaMemGetInfo, memoryInfo),
      CUDAMEM_API(cudaMemAdvise, kIgnore),
      CUDAMEM_API(cudaMemPrefetchAsync, kIgnore),
      CUDAMEM_API(cudaStreamAttachMemAsync, kIgnore),

      CUDAMEM_API(cudaDeviceGetDefaultMemPool, kStandardPool),
      CUDAMEM_API(cudaDeviceGetMemPool, kCurrentPool),
      CUDAMEM_API(cudaDeviceSetMemPool, kSetPool),
      CUDAMEM_API(cudaMemSetMemPool, kSetPoolAt),
      CUDAMEM_API(cudaMemPoolCreate, kCreatePool),
      CUDAMEM_API(cudaMemPoolDestroy, kDestroyPool),
      CUDAMEM_API(cudaMemPoolSetAttribute, setPoolAttribute),
      CUDAMEM_API(cudaMemPoolGetAttribute, poolAttribute),
      CUDAMEM_API(cudaMemPoolSetAccess, kIgnore),
      CUDAMEM_API(cudaMemPoolTrimTo, kIgnore),
      CUDAMEM_API(cudaDeviceGraphMemTrim, kIgnore),
  };
  return kRows;
}

}  // namespace cudamem::cpu
