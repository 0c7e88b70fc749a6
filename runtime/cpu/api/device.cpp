// The one device: what it claims to be, its limits and its errors.
#include <cstring>
#include <utility>

#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/api/table.h"

namespace cudamem::cpu {
namespace {

constexpr int kClockKilohertz = 1'000'000;

std::atomic<unsigned> deviceFlags = cudaDeviceMapHost;
std::atomic<size_t> printfFifoBytes = 1 << 20;

uint32_t sharedBytesWithOptIn(uint32_t architecture) {
  if (architecture < 80) return 64 << 10;
  if (architecture == 80 || architecture == 87) return 163 << 10;
  return architecture < 90 || architecture >= 120 ? 99 << 10 : 227 << 10;
}

// What is left at zero is what the device lacks.
cudaDeviceProp describeDevice() {
  const core::DeviceProperties limits = deviceProperties();
  cudaDeviceProp device{};
  std::strcpy(device.name, "cudamem CPU backend");
  device.major = static_cast<int>(limits.computeCapability / 10);
  device.minor = static_cast<int>(limits.computeCapability % 10);
  device.totalGlobalMem = limits.memoryBytes;
  device.totalConstMem = 64 << 10;
  device.sharedMemPerBlock = limits.sharedBytesPerBlock;
  device.sharedMemPerBlockOptin = limits.sharedBytesWithOptIn;
  device.reservedSharedMemPerBlock = kReservedSharedBytes;
  device.sharedMemPerMultiprocessor = limits.sharedBytesWithOptIn + kReservedSharedBytes;
  device.regsPerBlock = device.regsPerMultiprocessor = static_cast<int>(limits.registersPerBlock);
  device.warpSize = kWarpLanes;
  device.maxThreadsPerBlock = kMaxBlockThreads;
  device.maxThreadsPerMultiProcessor = kThreadsPerMultiprocessor;
  device.maxBlocksPerMultiProcessor = kBlocksPerMultiprocessor;
  device.multiProcessorCount = kMultiprocessors;
  std::copy(limits.maxBlock.begin(), limits.maxBlock.end(), device.maxThreadsDim);
  std::copy(limits.maxGrid.begin(), limits.maxGrid.end(), device.maxGridSize);
  device.memPitch = INT32_MAX;
  device.textureAlignment = 512;
  device.memoryBusWidth = 128;
  device.l2CacheSize = 1 << 20;
  device.asyncEngineCount = 2;
  device.canMapHostMemory = device.concurrentKernels = device.unifiedAddressing = 1;
  device.managedMemory = device.concurrentManagedAccess = device.cooperativeLaunch = 1;
  device.memoryPoolsSupported = device.hostRegisterSupported = 1;
  device.canUseHostPointerForRegisteredMem = device.hostNativeAtomicSupported = 1;
  return device;
}

int64_t attributeOf(const cudaDeviceProp& device, cudaDeviceAttr attribute) {
#define CUDAMEM_ATTRIBUTE(name, value) \
  case cudaDevAttr##name:              \
    return static_cast<int64_t>(value);
  switch (attribute) {
    CUDAMEM_ATTRIBUTE(MaxThreadsPerBlock, device.maxThreadsPerBlock)
    CUDAMEM_ATTRIBUTE(MaxBlockDimX, device.maxThreadsDim[0])
    CUDAMEM_ATTRIBUTE(MaxBlockDimY, device.maxThreadsDim[1])
    CUDAMEM_ATTRIBUTE(MaxBlockDimZ, device.maxThreadsDim[2])
    CUDAMEM_ATTRIBUTE(MaxGridDimX, device.maxGridSize[0])
    CUDAMEM_ATTRIBUTE(MaxGridDimY, device.maxGridSize[1])
    CUDAMEM_ATTRIBUTE(MaxGridDimZ, device.maxGridSize[2])
    CUDAMEM_ATTRIBUTE(MaxSharedMemoryPerBlock, device.sharedMemPerBlock)
    CUDAMEM_ATTRIBUTE(MaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin)
    CUDAMEM_ATTRIBUTE(MaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor)
    CUDAMEM_ATTRIBUTE(ReservedSharedMemoryPerBlock, device.reservedSharedMemPerBlock)
    CUDAMEM_ATTRIBUTE(TotalConstantMemory, device.totalConstMem)
    CUDAMEM_ATTRIBUTE(WarpSize, device.warpSize)
    CUDAMEM_ATTRIBUTE(MaxPitch, device.memPitch)
    CUDAMEM_ATTRIBUTE(MaxRegistersPerBlock, device.regsPerBlock)
    CUDAMEM_ATTRIBUTE(MaxRegistersPerMultiprocessor, device.regsPerMultiprocessor)
    CUDAMEM_ATTRIBUTE(ClockRate, kClockKilohertz)
    CUDAMEM_ATTRIBUTE(MemoryClockRate, kClockKilohertz)
    CUDAMEM_ATTRIBUTE(GlobalMemoryBusWidth, device.memoryBusWidth)
    CUDAMEM_ATTRIBUTE(L2CacheSize, device.l2CacheSize)
    CUDAMEM_ATTRIBUTE(TextureAlignment, device.textureAlignment)
    CUDAMEM_ATTRIBUTE(MultiProcessorCount, device.multiProcessorCount)
    CUDAMEM_ATTRIBUTE(MaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor)
    CUDAMEM_ATTRIBUTE(MaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor)
    CUDAMEM_ATTRIBUTE(ComputeCapabilityMajor, device.major)
    CUDAMEM_ATTRIBUTE(ComputeCapabilityMinor, device.minor)
    CUDAMEM_ATTRIBUTE(AsyncEngineCount, device.asyncEngineCount)
    CUDAMEM_ATTRIBUTE(GpuOverlap, device.asyncEngineCount > 0)
    CUDAMEM_ATTRIBUTE(CanMapHostMemory, device.canMapHostMemory)
    CUDAMEM_ATTRIBUTE(ConcurrentKernels, device.concurrentKernels)
    CUDAMEM_ATTRIBUTE(UnifiedAddressing, device.unifiedAddressing)
    CUDAMEM_ATTRIBUTE(ManagedMemory, device.managedMemory)
    CUDAMEM_ATTRIBUTE(ConcurrentManagedAccess, device.concurrentManagedAccess)
    CUDAMEM_ATTRIBUTE(CooperativeLaunch, device.cooperativeLaunch)
    CUDAMEM_ATTRIBUTE(MemoryPoolsSupported, device.memoryPoolsSupported)
    CUDAMEM_ATTRIBUTE(HostRegisterSupported, device.hostRegisterSupported)
    CUDAMEM_ATTRIBUTE(CanUseHostPointerForRegisteredMem, device.canUseHostPointerForRegisteredMem)
    CUDAMEM_ATTRIBUTE(HostNativeAtomicSupported, device.hostNativeAtomicSupported)
    default:
      return 0;
  }
#undef CUDAMEM_ATTRIBUTE
}

cudaError_t getAttribute(int* out, cudaDeviceAttr attribute, int device) {
  if (device != 0) return cudaErrorInvalidDevice;
  if (attribute <= 0 || attribute >= cudaDevAttrMax) return cudaErrorInvalidValue;
  return answer(out, attributeOf(describeDevice(), attribute));
}

cudaError_t getLimit(size_t* out, cudaLimit limit) {
  if (limit == cudaLimitStackSize) return answer(out, machine().stackBytes.load());
  if (limit == cudaLimitMallocHeapSize) return answer(out, machine().heapBytes.load());
  if (limit == cudaLimitPrintfFifoSize) return answer(out, printfFifoBytes.load());
  return cudaErrorUnsupportedLimit;
}

cudaError_t setLimit(cudaLimit limit, size_t value) {
  if (limit == cudaLimitStackSize) {
    if (value > Machine::kMaxStackBytes) return cudaErrorInvalidValue;
    machine().stackBytes = value;
  } else if (limit == cudaLimitMallocHeapSize) {
    if (machine().hasHeap()) return cudaErrorInvalidValue;
    if (value > machine().memory.freeBytes()) return cudaErrorMemoryAllocation;
    machine().heapBytes = value;
  } else if (limit == cudaLimitPrintfFifoSize) {
    printfFifoBytes = value;
  }
  return cudaSuccess;
}

template <int Value>
constexpr auto kAnswer = [](int* out, auto...) { return answer(out, Value); };

constexpr auto kSelect = [](int device, auto...) {
  return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
};
constexpr auto kProperties = [](cudaDeviceProp* out, int device) {
  return device == 0 ? answer(out, describeDevice()) : cudaErrorInvalidDevice;
};
constexpr auto kSetFlags = [](unsigned flags) {
  deviceFlags = flags | cudaDeviceMapHost;
  return cudaSuccess;
};
constexpr auto kGetFlags = [](unsigned* out) { return answer(out, deviceFlags.load()); };
constexpr auto kPriorityRange = [](int* least, int* greatest) {
  answer(least, 0);
  answer(greatest, 0);
  return cudaSuccess;
};
constexpr auto kSynchronize = [] { return context().waitForAll(); };
constexpr auto kReset = [] {
  context().reset();
  hostThread().lastError = cudaSuccess;
  return cudaSuccess;
};

cudaError_t peekAtLastError() { return hostThread().lastError; }
cudaError_t getLastError() { return std::exchange(hostThread().lastError, cudaSuccess); }

}  // namespace

core::DeviceProperties deviceProperties() {
  const uint32_t architecture = context().modules.architecture();
  return {.memoryBytes = machine().memory.totalBytes(),
          .multiprocessors = kMultiprocessors,
          .sharedBytesWithOptIn = sharedBytesWithOptIn(architecture),
          .computeCapability = architecture};
}

std::span<const ApiRow> deviceFunctions() {
  static const ApiRow kRows[] = {
      {"cudaGetLastError", reinterpret_cast<void*>(getLastError)},
      {"cudaPeekAtLastError", reinterpret_cast<void*>(peekAtLastError)},
      CUDAMEM_API_WITHOUT_CONTEXT(cudaGetDeviceCount, kAnswer<1>),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaGetDevice, kAnswer<0>),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaChooseDevice, kAnswer<0>),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaDeviceCanAccessPeer, kAnswer<0>),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaDriverGetVersion, kAnswer<CUDART_VERSION>),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaRuntimeGetVersion, kAnswer<CUDART_VERSION>),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaSetDevice, kSelect),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaInitDevice, kSelect),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaGetDeviceProperties, kProperties),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaDeviceGetAttribute, getAttribute),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaSetDeviceFlags, kSetFlags),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaGetDeviceFlags, kGetFlags),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaDeviceReset, kReset),
      CUDAMEM_API_WITHOUT_CONTEXT(cudaDeviceSynchronize, kSynchronize),
      CUDAMEM_API(cudaDeviceGetLimit, getLimit),
      CUDAMEM_API(cudaDeviceSetLimit, setLimit),
      CUDAMEM_API(cudaDeviceGetStreamPriorityRange, kPriorityRange),
      CUDAMEM_API(cudaDeviceSetCacheConfig, kIgnore),
      CUDAMEM_API(cudaCtxResetPersistingL2Cache, kIgnore),
      // Not every toolkit has the header that declares these.
      makeRow<ApiFunction<cudaError_t(), kIgnore, Needs::Nothing>>("cudaProfilerStart"),
      makeRow<ApiFunction<cudaError_t(), kIgnore, Needs::Nothing>>("cudaProfilerStop"),
      makeRow<ApiFunction<cudaError_t(int), kIgnore, Needs::Nothing>>(
          "cudaDeviceSetSharedMemConfig"),
  };
  return kRows;
}

}  // namespace cudamem::cpu
