// The start of a program's use of CUDA, contexts' limits, and their ends.

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {
namespace {

template <class Call, class... Args>
Status endContext(const Call& call, Args... args) {
  const Status status = call(args...);
  // By then the driver may be taking itself apart.
  if (call->isExiting && call.host().site == nullptr) return status;
  call->contexts.sweep(call->stacks.capture(call.host()));
  return status;
}

constexpr auto kResetCurrent = [](auto call) {
  call->beforeContextEnds(call->backend.currentContext());
  return endContext(call);
};

constexpr auto kReset = [](auto call, CUdevice device) {
  call->beforeDeviceIsReset(device);
  return endContext(call, device);
};

constexpr auto kDestroyContext = [](auto call, CUcontext context) {
  call->beforeContextEnds(call->backend.contextNamed(context));
  return endContext(call, context);
};

// As a rule others hold the context too, so this must not wait. Records outlive a context anyway.
constexpr auto kRelease = [](auto call, CUdevice device) {
  const auto all = call->contexts.all();
  for (const auto& context : *all) call->allocator.returnToPools(*context);
  return endContext(call, device);
};

template <class Call, class Limit>
core::ContextState* contextIfStackLimit(const Call& call, Limit limit, Status status) {
  static_assert(int{cudaLimitStackSize} == int{CU_LIMIT_STACK_SIZE});
  const bool isStack = static_cast<int>(limit) == cudaLimitStackSize && status == core::kSuccess;
  return isStack ? call->contexts.current() : nullptr;
}

constexpr auto kSetLimit = [](auto call, auto limit, size_t value) {
  const Status status =
      call->allocator.retryIfOutOfMemory(call.host(), [&] { return call(limit, value); });
  if (core::ContextState* context = contextIfStackLimit(call, limit, status))
    context->provisions().onStackLimitSet();
  return status;
};

constexpr auto kGetLimit = [](auto call, size_t* value, auto limit) {
  const Status status = call(value, limit);
  if (core::ContextState* context = contextIfStackLimit(call, limit, status)) {
    *value = context->provisions().stackLimitAsSet(*value);
  }
  return status;
};

// To be handled starts the sanitizer, so a process that only asks about its GPU is counted too.
constexpr auto kFirstUse = [](auto call, CUdevice* device, int ordinal) {
  return call(device, ordinal);
};

}  // namespace

std::span<const Interceptor> lifetimeInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cuDeviceGet, kFirstUse),
      CUDAMEM_INTERCEPT(cudaDeviceSetLimit, kSetLimit),
      CUDAMEM_INTERCEPT(cuCtxSetLimit, kSetLimit),
      CUDAMEM_INTERCEPT(cudaDeviceGetLimit, kGetLimit),
      CUDAMEM_INTERCEPT(cuCtxGetLimit, kGetLimit),
      CUDAMEM_INTERCEPT(cudaDeviceReset, kResetCurrent),
      CUDAMEM_INTERCEPT(cuCtxDestroy, kDestroyContext),
      CUDAMEM_INTERCEPT(cuDevicePrimaryCtxReset, kReset),
      interceptAs<decltype(cuDevicePrimaryCtxReset), kReset>("cuDevicePrimaryCtxReset"),
      CUDAMEM_INTERCEPT(cuDevicePrimaryCtxRelease, kRelease),
  };
  return kRows;
}

}  // namespace cudamem::intercept
