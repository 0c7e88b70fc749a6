// Loading and unloading device code.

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

constexpr auto kUnload = [](auto call, auto image) {
  call->forgetImage(image);
  return call(image);
};

}  // namespace

std::span<const Interceptor> imageInterceptors() {
  static const Interceptor kRows[] = {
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
