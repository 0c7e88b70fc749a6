// Questions about memory, answered as if there were no gaps and no quarantine.

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {
namespace {

// The block that the driver takes the pointer to be in, if we have changed it.
template <class Call, class Pointer>
std::optional<core::Block> alteredBlock(const Call& call, Pointer pointer) {
  core::AddressSpace& memory = call->memory;
  std::optional<core::Block> block = memory.find(toAddress(pointer));
  if (!block || (!block->isFreed && block->extraBytes == 0)) return std::nullopt;
  return memory.confirm(toAddress(pointer)) ? block : std::nullopt;
}

// An address that only we keep valid gets the answer for one that is not.
template <class Pointer>
Pointer asTheDriverWouldSee(Pointer pointer, const std::optional<core::Block>& block) {
  const bool isOnlyOurs = block && (block->isFreed || toAddress(pointer) >= block->end());
  return isOnlyOurs ? fromAddress<Pointer>(core::Allocator::kBadAddress) : pointer;
}

constexpr auto kPointerAttributes = [](auto call, cudaPointerAttributes* out, const void* pointer) {
  const void* asked = asTheDriverWouldSee(pointer, alteredBlock(call, pointer));
  const Status status = call(out, asked);
  if (status == core::kSuccess && asked != pointer && out->hostPointer == asked) {
    out->hostPointer = const_cast<void*>(pointer);
  }
  return status;
};

constexpr auto kAddressRange = [](auto call, CUdeviceptr* base, size_t* sizeBytes,
                                  CUdeviceptr pointer) {
  const std::optional<core::Block> block = alteredBlock(call, pointer);
  const Status status = call(base, sizeBytes, asTheDriverWouldSee(pointer, block));
  if (status == core::kSuccess && block && sizeBytes != nullptr) *sizeBytes = block->sizeBytes;
  return status;
};

void correct(CUpointer_attribute attribute, void* value, const std::optional<core::Block>& block) {
  if (!block || attribute != CU_POINTER_ATTRIBUTE_RANGE_SIZE) return;
  size_t& sizeBytes = *static_cast<size_t*>(value);
  if (sizeBytes != 0) sizeBytes = block->sizeBytes;
}

constexpr auto kDriverAttribute = [](auto call, void* value, CUpointer_attribute attribute,
                                     CUdeviceptr pointer) {
  const std::optional<core::Block> block = alteredBlock(call, pointer);
  const Status status = call(value, attribute, asTheDriverWouldSee(pointer, block));
  if (status == core::kSuccess) correct(attribute, value, block);
  return status;
};

constexpr auto kDriverAttributes = [](auto call, unsigned count, CUpointer_attribute* attributes,
                                      void** values, CUdeviceptr pointer) {
  const std::optional<core::Block> block = alteredBlock(call, pointer);
  const Status status = call(count, attributes, values, asTheDriverWouldSee(pointer, block));
  for (unsigned i = 0; status == core::kSuccess && i < count; ++i) {
    correct(attributes[i], values[i], block);
  }
  return status;
};

// The length must be zero or the whole allocation's, which the driver counts with the gap.
constexpr auto kAttach = [](auto call, CUstream stream, auto pointer, size_t sizeBytes,
                            unsigned flags) {
  const std::optional<core::Block> block = alteredBlock(call, pointer);
  const bool isWhole = block && block->base == toAddress(pointer) && block->sizeBytes == sizeBytes;
  return call(stream, asTheDriverWouldSee(pointer, block), isWhole ? 0 : sizeBytes, flags);
};

constexpr auto kMemoryInfo = [](auto call, size_t* freeBytes, size_t* totalBytes) {
  // Our own memory has to be taken before the program learns how much is left.
  if (call->contexts.current() == nullptr) call(freeBytes, totalBytes);
  core::ContextState* context = call->contexts.current();
  const uint64_t heldBytes =
      context != nullptr ? call->allocator.emptyQuarantineIfIdle(*context) : 0;
  const Status status = call(freeBytes, totalBytes);
  if (status == core::kSuccess && freeBytes != nullptr) *freeBytes += heldBytes;
  return status;
};

constexpr auto kUsePool = [](auto call, auto... args) {
  const auto all = call->contexts.all();
  for (const auto& context : *all) call->allocator.returnToPools(*context);
  return call(args...);
};

constexpr auto kCreatePool = [](auto call, CUmemoryPool* pool, const auto* properties) {
  const Status status = call(pool, properties);
  if (status == core::kSuccess) call->allocator.poolCreated(*pool, properties->maxSize);
  return status;
};

constexpr auto kDestroyPool = [](auto call, CUmemoryPool pool) {
  const Status status = kUsePool(call, pool);
  if (status == core::kSuccess) call->allocator.poolDestroyed(pool);
  return status;
};

constexpr auto kPoolAttribute = [](auto call, CUmemoryPool pool, auto attribute, void* value) {
  const Status status = kUsePool(call, pool, attribute, value);
  static_assert(int{cudaMemPoolAttrUsedMemCurrent} == int{CU_MEMPOOL_ATTR_USED_MEM_CURRENT});
  if (status == core::kSuccess && static_cast<int>(attribute) == cudaMemPoolAttrUsedMemCurrent) {
    auto& usedBytes = *static_cast<uint64_t*>(value);
    usedBytes -= std::min(usedBytes, call->allocator.overheadInPool(pool));
  }
  return status;
};

}  // namespace

std::span<const Interceptor> queryInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaPointerGetAttributes, kPointerAttributes),
      CUDAMEM_INTERCEPT(cuMemGetAddressRange, kAddressRange),
      CUDAMEM_INTERCEPT(cuPointerGetAttribute, kDriverAttribute),
      CUDAMEM_INTERCEPT(cuPointerGetAttributes, kDriverAttributes),
      CUDAMEM_INTERCEPT(cudaStreamAttachMemAsync, kAttach),
      CUDAMEM_INTERCEPT(cuStreamAttachMemAsync, kAttach),
      CUDAMEM_INTERCEPT(cudaMemGetInfo, kMemoryInfo),
      CUDAMEM_INTERCEPT(cuMemGetInfo, kMemoryInfo),
      CUDAMEM_INTERCEPT(cudaMemPoolGetAttribute, kPoolAttribute),
      CUDAMEM_INTERCEPT(cuMemPoolGetAttribute, kPoolAttribute),
      CUDAMEM_INTERCEPT(cudaMemPoolTrimTo, kUsePool),
      CUDAMEM_INTERCEPT(cuMemPoolTrimTo, kUsePool),
      CUDAMEM_INTERCEPT(cudaMemPoolDestroy, kDestroyPool),
      CUDAMEM_INTERCEPT(cuMemPoolDestroy, kDestroyPool),
      CUDAMEM_INTERCEPT(cudaMemPoolCreate, kCreatePool),
      CUDAMEM_INTERCEPT(cuMemPoolCreate, kCreatePool),
  };
  return kRows;
}

}  // namespace cudamem::intercept
