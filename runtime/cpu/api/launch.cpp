// Launching kernels, with CUDA's limits, and asking about them.
#include <algorithm>
#include <cstring>

#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/api/table.h"
#include "cpu/machine/grid.h"

namespace cudamem::cpu {
namespace {

// Few enough for a full block. How many a kernel needs, only ptxas knows.
constexpr int kClaimedRegisters = 32;

struct KernelWork {
  const Kernel* kernel;
  GridLaunch grid;
  std::vector<void*> params;  // Filled in when they are asked for.

  void operator()() const { runGrid(grid); }
};

core::Dim3 toDim3(dim3 size) { return {size.x, size.y, size.z}; }
uint64_t product(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

bool isWithin(dim3 size, const core::Dim3& limits) {
  return std::ranges::equal(toDim3(size), limits,
                            [](uint32_t length, uint32_t limit) { return length - 1 < limit; });
}

bool suitsGrid(const core::Dim3& cluster, dim3 grid) {
  constexpr uint64_t kMostBlocks = 16;
  return product({cluster[0], cluster[1], cluster[2]}) - 1 < kMostBlocks &&
         std::ranges::equal(toDim3(grid), cluster,
                            [](uint32_t all, uint32_t each) { return all % each == 0; });
}

// Null only for a null handle.
Kernel* kernelFor(const void* handle) {
  if (handle == nullptr) return nullptr;
  Kernel* kernel = context().modules.kernel(handle);
  if (kernel == nullptr) machine().refuse("a kernel that was not compiled with -fsanitize-cudamem");
  return kernel;
}

cudaError_t checkShape(const Kernel& kernel, const cudaKernelNodeParams& params,
                       bool isCooperative) {
  const core::DeviceProperties limits;
  if (!isWithin(params.gridDim, limits.maxGrid) || !isWithin(params.blockDim, limits.maxBlock) ||
      product(params.blockDim) > kernel.maxThreads ||
      params.sharedMemBytes > kernel.maxDynamicSharedBytes) {
    return cudaErrorInvalidValue;
  }
  const auto residentBlocks = [&] {
    return uint64_t{kMultiprocessors} *
           blocksPerMultiprocessor(kernel, product(params.blockDim), params.sharedMemBytes);
  };
  return isCooperative && product(params.gridDim) > residentBlocks()
             ? cudaErrorCooperativeLaunchTooLarge
             : cudaSuccess;
}

cudaError_t submit(const void* function, dim3 grid, dim3 block, void** args, size_t sharedBytes,
                   cudaStream_t stream, bool isCooperative, std::optional<core::Dim3> clusterDim) {
  const auto clampedBytes = static_cast<unsigned>(std::min<size_t>(sharedBytes, UINT32_MAX));
  Prepared prepared = prepareLaunch({const_cast<void*>(function), grid, block, clampedBytes, args},
                                    isCooperative, clusterDim);
  if (prepared.status != cudaSuccess) return prepared.status;
  return context().submit(stream, cudaGraphNodeTypeKernel, std::move(prepared.work));
}

template <bool IsCooperative>
cudaError_t launch(const void* function, dim3 grid, dim3 block, void** args, size_t sharedBytes,
                   cudaStream_t stream) {
  return submit(function, grid, block, args, sharedBytes, stream, IsCooperative, std::nullopt);
}

cudaError_t launchWithAttributes(const cudaLaunchConfig_t* config, const void* function,
                                 void** args) {
  if (config == nullptr) return cudaErrorInvalidValue;
  bool isCooperative = false;
  std::optional<core::Dim3> clusterDim;
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    const cudaLaunchAttributeValue& value = attribute.val;
    if (attribute.id == cudaLaunchAttributeCooperative) isCooperative = value.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension &&
        product({value.clusterDim.x, value.clusterDim.y, value.clusterDim.z}) > 1) {
      clusterDim = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    }
    if (attribute.id == cudaLaunchAttributeProgrammaticEvent ||
        attribute.id == cudaLaunchAttributeLaunchCompletionEvent) {
      machine().refuse("a launch that records an event");
    }
  }
  if (const auto stream = context().stream(config->stream);
      clusterDim && stream != nullptr && stream->capture() != nullptr)
    machine().refuse("a graph whose launch sets the size of its clusters");
  return submit(function, config->gridDim, config->blockDim, args, config->dynamicSmemBytes,
                config->stream, isCooperative, clusterDim);
}

cudaError_t getAttributes(cudaFuncAttributes* out, const void* function) {
  const Kernel* kernel = kernelFor(function);
  if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
  cudaFuncAttributes attributes{};
  attributes.sharedSizeBytes = kernel->staticSharedBytes;
  attributes.maxDynamicSharedSizeBytes = static_cast<int>(kernel->maxDynamicSharedBytes);
  attributes.maxThreadsPerBlock = static_cast<int>(kernel->maxThreads);
  attributes.numRegs = kClaimedRegisters;
  attributes.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  // CUB picks its tuning by this, and must pick what the kernel was compiled with.
  attributes.ptxVersion = attributes.binaryVersion = static_cast<int>(kernel->architecture);
  return answer(out, attributes);
}

cudaError_t setAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  Kernel* kernel = kernelFor(function);
  if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || value + kernel->staticSharedBytes > deviceProperties().sharedBytesWithOptIn) {
    return cudaErrorInvalidValue;
  }
  kernel->maxDynamicSharedBytes = value;
  return cudaSuccess;
}

constexpr auto kOccupancy = [](int* out, const void* function, int threads, size_t sharedBytes,
                               auto... /*flags*/) {
  const Kernel* kernel = kernelFor(function);
  if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
  if (threads <= 0) return cudaErrorInvalidValue;
  return answer(out, blocksPerMultiprocessor(*kernel, threads, sharedBytes));
};

constexpr auto kHandleOf = [](auto* out, const void* function) {
  Kernel* kernel = kernelFor(function);
  if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
  return answer(out, static_cast<void*>(kernel));
};

}  // namespace

Prepared prepareLaunch(const cudaKernelNodeParams& params, bool isCooperative,
                       std::optional<core::Dim3> clusterDim) {
  Kernel* kernel = kernelFor(params.func);
  if (kernel == nullptr) return {cudaErrorInvalidDeviceFunction};
  if (const cudaError_t status = checkShape(*kernel, params, isCooperative);
      status != cudaSuccess) {
    return {status};
  }
  if (!clusterDim) clusterDim = kernel->clusterDim;
  if (clusterDim && !suitsGrid(*clusterDim, params.gridDim)) return {cudaErrorInvalidClusterSize};
  if (clusterDim && isCooperative) machine().refuse("a cooperative launch with clusters");
  if (params.extra != nullptr) machine().refuse("a launch whose arguments are in 'extra'");

  GridLaunch grid{.gridDim = toDim3(params.gridDim),
                  .blockDim = toDim3(params.blockDim),
                  .dynamicSharedBytes = params.sharedMemBytes,
                  .isCooperative = isCooperative,
                  .clusterDim = clusterDim};
  for (size_t index = 0; const abi::ParamInfo& param : kernel->params) {
    const void* value = params.kernelParams != nullptr ? params.kernelParams[index++] : nullptr;
    if (value == nullptr) return {cudaErrorInvalidValue};
    grid.params.resize(param.offsetBytes + param.sizeBytes);
    std::memcpy(grid.params.data() + param.offsetBytes, value, param.sizeBytes);
  }
  grid.code = &kernel->image->compile(*kernel);
  return {cudaSuccess, KernelWork{kernel, std::move(grid)}};
}

core::KernelNode kernelRunBy(Work& work) {
  auto& [kernel, grid, params] = *work.target<KernelWork>();
  params.clear();
  for (const abi::ParamInfo& param : kernel->params)
    params.push_back(grid.params.data() + param.offsetBytes);
  return {.kernel = kernel,
          .params = params.data(),
          .shape = {grid.gridDim, grid.blockDim, static_cast<uint32_t>(grid.dynamicSharedBytes)},
          .isCooperative = grid.isCooperative};
}

uint32_t blocksPerMultiprocessor(const Kernel& kernel, uint32_t threads,
                                 uint64_t dynamicSharedBytes) {
  if (threads == 0 || threads > kernel.maxThreads ||
      dynamicSharedBytes > kernel.maxDynamicSharedBytes) {
    return 0;
  }
  const uint64_t bySharedMemory =
      (deviceProperties().sharedBytesWithOptIn + kReservedSharedBytes) /
      (kReservedSharedBytes + kernel.staticSharedBytes + dynamicSharedBytes);
  const uint64_t byThreads = kThreadsPerMultiprocessor / core::alignUp(threads, kWarpLanes);
  return std::min({bySharedMemory, byThreads, uint64_t{kBlocksPerMultiprocessor}});
}

std::span<const ApiRow> launchFunctions() {
  static const ApiRow kRows[] = {
      CUDAMEM_API(cudaLaunchKernel, launch<false>),
      CUDAMEM_API(cudaLaunchCooperativeKernel, launch<true>),
      CUDAMEM_API(cudaLaunchKernelExC, launchWithAttributes),
      CUDAMEM_API(cudaFuncGetAttributes, getAttributes),
      CUDAMEM_API(cudaFuncSetAttribute, setAttribute),
      CUDAMEM_API(cudaFuncSetCacheConfig, kIgnore),
      CUDAMEM_API(cudaOccupancyMaxActiveBlocksPerMultiprocessor, kOccupancy),
      CUDAMEM_API(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, kOccupancy),
      CUDAMEM_API(cudaGetKernel, kHandleOf),
      CUDAMEM_API(cudaGetFuncBySymbol, kHandleOf),
  };
  return kRows;
}

}  // namespace cudamem::cpu
