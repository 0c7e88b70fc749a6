// Copies that may wait for the device.
#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

constexpr auto kCopy = [](auto call, auto... args) {
  return call->waiter.mayWaitForStream(call.stream(), [&] { return call(args...); });
};

}  // namespace

std::span<const Interceptor> copyInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaMemcpy, kCopy),   CUDAMEM_INTERCEPT(cudaMemcpy2D, kCopy),
      CUDAMEM_INTERCEPT(cudaMemcpy3D, kCopy), CUDAMEM_INTERCEPT(cudaMemcpyFromSymbol, kCopy),
      CUDAMEM_INTERCEPT(cuMemcpy, kCopy),     CUDAMEM_INTERCEPT(cuMemcpyDtoH, kCopy),
  };
  return kRows;
}

}  // namespace cudamem::intercept
