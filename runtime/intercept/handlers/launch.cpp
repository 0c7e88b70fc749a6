// Launching kernels, and asking about them.

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {
namespace {

using core::Variant;

template <bool IsCooperative>
constexpr auto kLaunch = [](auto call, const void* function, dim3 grid, dim3 block, void** args,
                            size_t sharedBytes, CUstream stream) {
  const core::LaunchRequest request{.kernel = function,
                                    .shape = shapeOf(grid, block, sharedBytes),
                                    .stream = call.stream(stream),
                                    .params = args,
                                    .isCooperative = IsCooperative,
                                    .isOrdinary = !IsCooperative};
  return call->launcher.launch(call.host(), request, [&](const void* kernel, void** params) {
    return call(kernel, grid, block, params != nullptr ? params : args, sharedBytes, stream);
  });
};

template <class Config>
bool isCooperative(const Config& config) {
  static_assert(int{cudaLaunchAttributeCooperative} == int{CU_LAUNCH_ATTRIBUTE_COOPERATIVE});
  return config.attrs != nullptr &&
         std::any_of(config.attrs, config.attrs + config.numAttrs, [](const auto& attribute) {
           if (static_cast<int>(attribute.id) != cudaLaunchAttributeCooperative) return false;
           if constexpr (requires { attribute.val; }) {
             return attribute.val.cooperative != 0;
           } else {
             return attribute.value.cooperative != 0;
           }
         });
}

constexpr auto kLaunchEx = [](auto call, const cudaLaunchConfig_t* config, const void* function,
                              void** args) {
  if (config == nullptr) return call(config, function, args);
  const core::LaunchRequest request{
      .kernel = function,
      .shape = shapeOf(config->gridDim, config->blockDim, config->dynamicSmemBytes),
      .stream = call.stream(config->stream),
      .params = args,
      .isCooperative = isCooperative(*config)};
  return call->launcher.launch(call.host(), request, [&](const void* kernel, void** params) {
    return call(config, kernel, params != nullptr ? params : args);
  });
};

// cuLaunchCooperativeKernel is the one without `extra`.
constexpr auto kDriverLaunch = [](auto call, CUfunction function, unsigned gridX, unsigned gridY,
                                  unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
                                  unsigned sharedBytes, CUstream stream, void** args,
                                  auto... extra) {
  core::LaunchRequest request{
      .kernel = function,
      .shape = {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes},
      .stream = call.stream(stream),
      .params = args,
      .isCooperative = sizeof...(extra) == 0};
  ((request.packedParams = packedParamsIn(extra)), ...);
  return call->launcher.launch(call.host(), request, [&](const void* kernel, void** params) {
    return call(handleAs<CUfunction>(kernel), gridX, gridY, gridZ, blockX, blockY, blockZ,
                sharedBytes, stream, params != nullptr ? params : args,
                (params != nullptr ? nullptr : extra)...);
  });
};

constexpr auto kDriverLaunchEx = [](auto call, const CUlaunchConfig* config, CUfunction function,
                                    void** args, void** extra) {
  if (config == nullptr) return call(config, function, args, extra);
  const core::LaunchRequest request{.kernel = function,
                                    .shape = shapeOf(*config),
                                    .stream = call.stream(config->hStream),
                                    .params = args,
                                    .packedParams = packedParamsIn(extra),
                                    .isCooperative = isCooperative(*config)};
  return call->launcher.launch(call.host(), request, [&](const void* kernel, void** params) {
    return params != nullptr ? call(config, handleAs<CUfunction>(kernel), params, nullptr)
                             : call(config, handleAs<CUfunction>(kernel), args, extra);
  });
};

// Registers and occupancy are those of the kernel without checks, as the program expects.
template <class Call, class Handle>
Handle untouched(const Call& call, Handle function) {
  const core::Kernel* kernel = call->launcher.preload(call.host(), function).kernel;
  if (kernel == nullptr || !kernel->has(Variant::Plain) || kernel->isRewritten()) return function;
  return handleAs<Handle>(kernel->code(Variant::Plain).function.handle(call.host().api));
}

constexpr auto kAskSecond = [](auto call, auto* out, auto function, auto... rest) {
  return call(out, untouched(call, function), rest...);
};

constexpr auto kAskThird = [](auto call, auto* out, auto second, CUfunction function,
                              auto... rest) {
  return call(out, second, untouched(call, function), rest...);
};

template <class Call>
Status shareSettings(const Call& call, const void* function, Status status) {
  if (status != core::kSuccess) return status;
  if (core::Kernel* kernel = call->launcher.findKernel(call.host(), function).kernel) {
    kernel->shareSettings();
  }
  return status;
}

constexpr auto kSetAttribute = [](auto call, auto function, auto... rest) {
  return shareSettings(call, function, call(function, rest...));
};

constexpr auto kSetKernelAttribute = [](auto call, CUfunction_attribute attribute, int value,
                                        CUkernel kernel, CUdevice device) {
  return shareSettings(call, kernel, call(attribute, value, kernel, device));
};

// The driver cannot be asked for this setting, so each variant is told as the kernel is.
constexpr auto kSetCacheConfig = [](auto call, auto function, auto config) {
  const Status status = call(function, config);
  const core::Kernel* kernel =
      status == core::kSuccess ? call->launcher.findKernel(call.host(), function).kernel : nullptr;
  for (const Variant variant :
       {Variant::Plain, Variant::Lean, Variant::Full, Variant::SelfContained}) {
    if (kernel == nullptr || !kernel->has(variant) || kernel->isOriginal(variant)) continue;
    call(handleAs<decltype(function)>(kernel->code(variant).function.handle(call.host().api)),
         config);
  }
  return status;
};

}  // namespace

std::span<const Interceptor> launchInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaLaunchKernel, kLaunch<false>),
      CUDAMEM_INTERCEPT(cudaLaunchCooperativeKernel, kLaunch<true>),
      CUDAMEM_INTERCEPT(cudaLaunchKernelExC, kLaunchEx),
      CUDAMEM_INTERCEPT(cuLaunchKernel, kDriverLaunch),
      CUDAMEM_INTERCEPT(cuLaunchCooperativeKernel, kDriverLaunch),
      CUDAMEM_INTERCEPT(cuLaunchKernelEx, kDriverLaunchEx),

      CUDAMEM_INTERCEPT(cudaFuncGetAttributes, kAskSecond),
      CUDAMEM_INTERCEPT(cudaOccupancyMaxActiveBlocksPerMultiprocessor, kAskSecond),
      CUDAMEM_INTERCEPT(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, kAskSecond),
      CUDAMEM_INTERCEPT(cudaOccupancyAvailableDynamicSMemPerBlock, kAskSecond),
      CUDAMEM_INTERCEPT(cudaOccupancyMaxPotentialClusterSize, kAskSecond),
      CUDAMEM_INTERCEPT(cudaOccupancyMaxActiveClusters, kAskSecond),
      CUDAMEM_INTERCEPT(cuOccupancyMaxActiveBlocksPerMultiprocessor, kAskSecond),
      CUDAMEM_INTERCEPT(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, kAskSecond),
      CUDAMEM_INTERCEPT(cuOccupancyAvailableDynamicSMemPerBlock, kAskSecond),
      CUDAMEM_INTERCEPT(cuOccupancyMaxPotentialClusterSize, kAskSecond),
      CUDAMEM_INTERCEPT(cuOccupancyMaxActiveClusters, kAskSecond),
      CUDAMEM_INTERCEPT(cuOccupancyMaxPotentialBlockSize, kAskThird),
      CUDAMEM_INTERCEPT(cuOccupancyMaxPotentialBlockSizeWithFlags, kAskThird),
      CUDAMEM_INTERCEPT(cuFuncGetAttribute, kAskThird),

      CUDAMEM_INTERCEPT(cudaFuncSetAttribute, kSetAttribute),
      CUDAMEM_INTERCEPT(cudaKernelSetAttributeForDevice, kSetAttribute),
      CUDAMEM_INTERCEPT(cuFuncSetAttribute, kSetAttribute),
      CUDAMEM_INTERCEPT(cuKernelSetAttribute, kSetKernelAttribute),
      CUDAMEM_INTERCEPT(cudaFuncSetCacheConfig, kSetCacheConfig),
      CUDAMEM_INTERCEPT(cuFuncSetCacheConfig, kSetCacheConfig),
  };
  return kRows;
}

}  // namespace cudamem::intercept
