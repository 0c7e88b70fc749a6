// The fake driver's memory. Like the real one, it hands a freed address out again at once.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "fake_driver.h"
#include "support/align.h"

namespace cudamem::fake {
namespace {

constexpr size_t kPageBytes = size_t{2} << 20;

void* pointerTo(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// The first place from `from` on that is free.
CUdeviceptr findRoom(size_t sizeBytes, CUdeviceptr from = 0) {
  static const CUdeviceptr kFirst =
      core::alignUp(core::addressOf(mmap(nullptr, size_t{32} << 30, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) +
                        1,
                    kPageBytes);
  const auto alignmentOf = [](size_t bytes) { return bytes > kPageBytes / 2 ? kPageBytes : 512; };
  std::map<CUdeviceptr, size_t> taken = state().reservations;
  for (const auto& [base, allocation] : state().allocations)
    taken.try_emplace(base, allocation.sizeBytes);
  CUdeviceptr place = std::max(from, kFirst);
  for (const auto& [base, bytes] : taken) {
    if (place + core::alignUp(sizeBytes, alignmentOf(sizeBytes)) <= base) break;
    place = std::max<CUdeviceptr>(
        place, core::alignUp(base + bytes, std::max(alignmentOf(bytes), alignmentOf(sizeBytes))));
  }
  return place;
}

template <class Map, class SizeOf>
auto holding(Map& map, CUdeviceptr address, SizeOf sizeOf) {
  const auto above = map.upper_bound(address);
  if (above == map.begin()) return map.end();
  return address - std::prev(above)->first < sizeOf(std::prev(above)->second) ? std::prev(above)
                                                                              : map.end();
}

CUcontext owningContext() {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  return context != nullptr ? context->owner : nullptr;
}

CUresult release(CUdeviceptr base, CUmemorytype type, bool waits) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().allocations.find(base);
  if (found == state().allocations.end() || found->second.type != type)
    return CUDA_ERROR_INVALID_VALUE;
  if (waits && found->second.pool == nullptr && state().areAllQueuesBlocked) ++state().blockedWaits;
  state().freeBytes += found->second.sizeBytes;
  state().allocations.erase(found);
  return CUDA_SUCCESS;
}

CUresult copy(void* to, const void* from, size_t sizeBytes) {
  if (to == nullptr || from == nullptr) return CUDA_ERROR_INVALID_VALUE;
  std::memmove(to, from, sizeBytes);
  return CUDA_SUCCESS;
}

template <class Value>
void put(void* out, Value value) {
  std::memcpy(out, static_cast<const void*>(&value),
              sizeof(Value));  // NOLINT(bugprone-sizeof-expression)
}

}  // namespace

CUmemoryPool defaultPool(CUdevice device) {
  static std::array<char, 2> pools;
  return reinterpret_cast<CUmemoryPool>(&pools.at(device));
}

CUresult allocate(CUdeviceptr* out, Allocation allocation) {
  static unsigned long long lastId = 0;
  const std::lock_guard lock(state().mutex);
  if (owningContext() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (out == nullptr || allocation.sizeBytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (allocation.sizeBytes > state().freeBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  state().freeBytes -= allocation.sizeBytes;
  if (allocation.pool == nullptr) allocation.context = owningContext();
  allocation.id = ++lastId;
  *out = findRoom(allocation.sizeBytes);
  state().allocations[*out] = allocation;
  return CUDA_SUCCESS;
}

}  // namespace cudamem::fake

using namespace cudamem::fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuMemAlloc(CUdeviceptr* out, size_t bytes) { return allocate(out, {bytes}); }
CUresult cuMemAllocManaged(CUdeviceptr* out, size_t bytes, unsigned) {
  return allocate(out, {.sizeBytes = bytes, .isManaged = true});
}
CUresult cuMemAllocHost(void** out, size_t bytes) {
  return allocate(reinterpret_cast<CUdeviceptr*>(out), {bytes, CU_MEMORYTYPE_HOST});
}
CUresult cuMemHostAlloc(void** out, size_t bytes, unsigned) { return cuMemAllocHost(out, bytes); }
CUresult cuMemAllocPitch(CUdeviceptr* out, size_t* pitch, size_t width, size_t height, unsigned) {
  *pitch = cudamem::core::alignUp(width, 512);
  return allocate(out, {*pitch * height});
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t bytes, CUmemoryPool pool, CUstream) {
  return allocate(out, {.sizeBytes = bytes, .pool = pool});
}
CUresult cuMemAllocAsync(CUdeviceptr* out, size_t bytes, CUstream stream) {
  return cuMemAllocFromPoolAsync(out, bytes, defaultPool(streamOf(stream).context->device), stream);
}
CUresult cuMemFree(CUdeviceptr base) { return release(base, CU_MEMORYTYPE_DEVICE, true); }
CUresult cuMemFreeAsync(CUdeviceptr base, CUstream) {
  return release(base, CU_MEMORYTYPE_DEVICE, false);
}
CUresult cuMemFreeHost(void* base) {
  return release(cudamem::core::addressOf(base), CU_MEMORYTYPE_HOST, true);
}
CUresult cuMemGetInfo(size_t* freeBytes, size_t* totalBytes) {
  *freeBytes = state().freeBytes;
  return cuDeviceTotalMem(totalBytes, 0);
}
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  *pool = defaultPool(device);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return cuDeviceGetDefaultMemPool(pool, device);
}
CUresult cuMemHostRegister(void*, size_t, unsigned) { return CUDA_SUCCESS; }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned) {
  *out = cudamem::core::addressOf(host);
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* out, size_t bytes, size_t, CUdeviceptr hint,
                             unsigned long long) {
  const std::lock_guard lock(state().mutex);
  *out = findRoom(bytes, hint);
  state().reservations[*out] = bytes;
  return CUDA_SUCCESS;
}
CUresult cuMemAddressFree(CUdeviceptr base, size_t) {
  const std::lock_guard lock(state().mutex);
  return state().reservations.erase(base) != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemMap(CUdeviceptr base, size_t bytes, size_t, CUmemGenericAllocationHandle,
                  unsigned long long) {
  return state().allocations.try_emplace(base, Allocation{bytes}).second ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemUnmap(CUdeviceptr base, size_t) {
  return state().allocations.erase(base) != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  const std::lock_guard lock(state().mutex);
  const auto found =
      holding(state().allocations, address, [](const Allocation& each) { return each.sizeBytes; });
  const bool isKnown = found != state().allocations.end();
  const auto [base, block] =
      isKnown ? *found : std::pair<const CUdeviceptr, Allocation>(0, {.type = CUmemorytype{}});
  const auto reserved = holding(state().reservations, address, std::identity());
  const bool isReserved = reserved != state().reservations.end();
  CUcontext here = owningContext();
  const bool isReachable = isKnown && (block.context == nullptr ||
                                       (here != nullptr && (block.context->device == here->device ||
                                                            here->peers.contains(block.context))));
  for (unsigned i = 0; i < count; ++i) {
    switch (names[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        put(values[i], block.type);
        break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        put(values[i], block.isManaged ? 1U : 0U);
        break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        put(values[i], isReserved ? reserved->first : base);
        break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        put(values[i], isReserved ? reserved->second : block.sizeBytes);
        break;
      case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        put(values[i], isReserved ? base : base / kPageBytes * kPageBytes);
        break;
      case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        put(values[i], cudamem::core::alignUp(block.sizeBytes, kPageBytes));
        break;
      case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        put(values[i], block.id);
        break;
      case CU_POINTER_ATTRIBUTE_CONTEXT:
        put(values[i], block.context);
        break;
      case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        put(values[i], block.pool);
        break;
      case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        put(values[i], isReachable ? address : 0);
        break;
      default:
        return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute name, CUdeviceptr address) {
  unsigned type = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, name};
  std::array<void*, 2> values{&type, value};
  cuPointerGetAttributes(2, names.data(), values.data(), address);
  return type != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  cuPointerGetAttribute(base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
  return cuPointerGetAttribute(bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address) == CUDA_SUCCESS
             ? CUDA_SUCCESS
             : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return copy(pointerTo(to), from, bytes);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return copy(to, pointerTo(from), bytes);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return copy(pointerTo(to), pointerTo(from), bytes);
}
CUresult cuStreamWriteValue64(CUstream, CUdeviceptr to, cuuint64_t value, unsigned) {
  return copy(pointerTo(to), &value, sizeof value);
}
CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                           size_t height, CUstream) {
  if (to == 0) return CUDA_ERROR_INVALID_VALUE;
  for (size_t row = 0; row < height; ++row) std::memset(pointerTo(to + row * pitch), value, width);
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return cuMemsetD2D8Async(to, bytes, value, bytes, 1, stream);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
