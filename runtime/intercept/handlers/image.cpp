// Linking, loading and unloading device code.

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {
namespace {

// The images to tell of a call that gave this status, or null.
template <class Call>
core::ProgramImages* imagesAfter(const Call& call, Status status) {
  return status == core::kSuccess && call->rewriter != nullptr ? &call->rewriter->images : nullptr;
}

constexpr auto kLoad = [](auto call, auto* handle, const void* image, auto... rest) {
  const Status status = call(handle, image, rest...);
  if (core::ProgramImages* images = imagesAfter(call, status)) images->add(*handle, image);
  return status;
};

constexpr auto kLoadFile = [](auto call, auto* handle, const char* path, auto... rest) {
  const Status status = call(handle, path, rest...);
  if (core::ProgramImages* images = imagesAfter(call, status)) images->addFile(*handle, path);
  return status;
};

// A function leads to its module, but the driver cannot say which library that came from.
constexpr auto kGetModule = [](auto call, CUmodule* module, CUlibrary library) {
  const Status status = call(module, library);
  if (core::ProgramImages* images = imagesAfter(call, status)) images->addAlias(*module, library);
  return status;
};

constexpr auto kGetFunction = [](auto call, CUfunction* function, CUkernel kernel) {
  const Status status = call(function, kernel);
  core::ProgramImages* images = imagesAfter(call, status);
  if (const auto found = images != nullptr
                             ? call->backend.findKernel(kernel, core::Api::Driver, nullptr)
                             : std::nullopt) {
    images->addAlias(found->image.module, found->image.library);
  }
  return status;
};

// A call from checked code comes a second time, on its way into the driver.
template <class Call>
core::MadeCubins* cubinsAfter(const Call& call, Status status) {
  const bool isWanted =
      imagesAfter(call, status) != nullptr && call.host().route == core::Route::Interposer;
  return isWanted ? &core::madeCubins() : nullptr;
}

// Without optimisation no product is fused, as it would be in our variants.
bool changesResults(unsigned count, const CUjit_option* options, void* const* values) {
  for (unsigned i = 0; i < count; ++i) {
    const bool isZero = static_cast<unsigned>(core::addressOf(values[i])) == 0;
    const bool turnsOff = options[i] == CU_JIT_OPTIMIZATION_LEVEL || options[i] == CU_JIT_FMA;
    const bool turnsOn = options[i] == CU_JIT_GENERATE_DEBUG_INFO || options[i] == CU_JIT_LTO;
    if (isZero ? turnsOff : turnsOn) return true;
  }
  return false;
}

constexpr auto kBeginLink = [](auto call, unsigned count, CUjit_option* options, void** values,
                               CUlinkState* link) {
  const Status status = call(count, options, values, link);
  if (core::MadeCubins* cubins = cubinsAfter(call, status)) {
    cubins->beginLink(*link);
    if (changesResults(count, options, values)) cubins->forgetLink(*link);
  }
  return status;
};

constexpr auto kLinkData = [](auto call, CUlinkState link, CUjitInputType kind, void* data,
                              size_t sizeBytes, const char* name, unsigned count,
                              CUjit_option* options, void** values) {
  const Status status = call(link, kind, data, sizeBytes, name, count, options, values);
  if (core::MadeCubins* cubins = cubinsAfter(call, status)) {
    if (changesResults(count, options, values)) cubins->forgetLink(link);
    cubins->addToLink(link, {static_cast<const char*>(data), sizeBytes});
  }
  return status;
};

constexpr auto kLinkFile = [](auto call, CUlinkState link, CUjitInputType kind, const char* path,
                              unsigned count, CUjit_option* options, void** values) {
  const Status status = call(link, kind, path, count, options, values);
  if (core::MadeCubins* cubins = cubinsAfter(call, status)) {
    if (changesResults(count, options, values)) cubins->forgetLink(link);
    cubins->addFileToLink(link, path);
  }
  return status;
};

constexpr auto kFinishLink = [](auto call, CUlinkState link, void** cubin, size_t* sizeBytes) {
  const Status status = call(link, cubin, sizeBytes);
  if (core::MadeCubins* cubins = cubinsAfter(call, status))
    cubins->finishLink(link, cubin != nullptr ? *cubin : nullptr);
  return status;
};

constexpr auto kUnload = [](auto call, auto image) {
  call->forgetImage(image);
  return call(image);
};

}  // namespace

std::span<const Interceptor> imageInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cuLinkCreate, kBeginLink),
      CUDAMEM_INTERCEPT(cuLinkAddData, kLinkData),
      CUDAMEM_INTERCEPT(cuLinkAddFile, kLinkFile),
      CUDAMEM_INTERCEPT(cuLinkComplete, kFinishLink),
      CUDAMEM_INTERCEPT(cuModuleLoad, kLoadFile),
      CUDAMEM_INTERCEPT(cuModuleLoadData, kLoad),
      CUDAMEM_INTERCEPT(cuModuleLoadDataEx, kLoad),
      CUDAMEM_INTERCEPT(cuModuleLoadFatBinary, kLoad),
      CUDAMEM_INTERCEPT(cuLibraryLoadData, kLoad),
      CUDAMEM_INTERCEPT(cuLibraryLoadFromFile, kLoadFile),
      CUDAMEM_INTERCEPT(cuLibraryGetModule, kGetModule),
      CUDAMEM_INTERCEPT(cuKernelGetFunction, kGetFunction),
      CUDAMEM_INTERCEPT(cudaLibraryUnload, kUnload),
      CUDAMEM_INTERCEPT(cuLibraryUnload, kUnload),
      CUDAMEM_INTERCEPT(cuModuleUnload, kUnload),
  };
  return kRows;
}

}  // namespace cudamem::intercept
