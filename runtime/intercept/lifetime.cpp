// The end of contexts and images.
#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

// Which context goes, if any, is plain only afterwards.
constexpr auto kEndContext = [](auto call, auto... args) {
  call->waiter.drain();
  const Status status = call(args...);
  call->contexts.sweep();
  return status;
};

constexpr auto kUnload = [](auto call, auto image) {
  call->forgetImages();
  return call(image);
};

}  // namespace

std::span<const Interceptor> lifetimeInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaDeviceReset, kEndContext),
      CUDAMEM_INTERCEPT(cuCtxDestroy, kEndContext),
      CUDAMEM_INTERCEPT(cuDevicePrimaryCtxReset, kEndContext),
      CUDAMEM_INTERCEPT(cuDevicePrimaryCtxRelease, kEndContext),
      CUDAMEM_INTERCEPT(cudaLibraryUnload, kUnload),
      CUDAMEM_INTERCEPT(cuLibraryUnload, kUnload),
      CUDAMEM_INTERCEPT(cuModuleUnload, kUnload),
  };
  return kRows;
}

}  // namespace cudamem::intercept
