// Contexts' limits, and the end of contexts and images.
#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

// Which context goes, if any, is plain only afterwards.
constexpr auto kEndContext = [](auto call, auto... args) {
  call->waiter.drain();
  // A pool's memory outlives the context.
  const auto all = call->contexts.all();
  for (const auto& context : *all) call->allocator.returnToPools(*context);
  const Status status = call(args...);
  call->contexts.sweep();
  return status;
};

template <class Call, class Limit>
core::Context* contextIfStackLimit(const Call& call, Limit limit, Status status) {
  static_assert(int{cudaLimitStackSize} == int{CU_LIMIT_STACK_SIZE});
  const bool isStack = static_cast<int>(limit) == cudaLimitStackSize && status == core::kSuccess;
  return isStack ? call->contexts.current() : nullptr;
}

constexpr auto kSetLimit = [](auto call, auto limit, size_t value) {
  const Status status =
      call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(limit, value); });
  if (core::Context* context = contextIfStackLimit(call, limit, status))
    context->provisions().onStackLimitSet();
  return status;
};

constexpr auto kGetLimit = [](auto call, size_t* value, auto limit) {
  const Status status = call(value, limit);
  if (core::Context* context = contextIfStackLimit(call, limit, status)) {
    *value = context->provisions().stackLimitAsSet(*value);
  }
  return status;
};

constexpr auto kUnload = [](auto call, auto image) {
  call->forgetImage(image);
  return call(image);
};

}  // namespace

std::span<const Interceptor> lifetimeInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaDeviceSetLimit, kSetLimit),
      CUDAMEM_INTERCEPT(cuCtxSetLimit, kSetLimit),
      CUDAMEM_INTERCEPT(cudaDeviceGetLimit, kGetLimit),
      CUDAMEM_INTERCEPT(cuCtxGetLimit, kGetLimit),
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
