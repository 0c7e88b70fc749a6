// How a handler comes to stand in for a CUDA function.
//
// A handler is a callable that takes a Call and then the function's arguments. The signature comes
// from the toolkit's header, so one generic handler can serve a cudart function and its driver
// twin.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <span>
#include <type_traits>

#include "core/sanitizer.h"
#include "cuda/arguments.h"
#include "intercept/guarded.h"

namespace cudamem::intercept {

using core::Status;
using cuda::fromAddress;
using cuda::handleAs;
using cuda::packedParamsIn;
using cuda::shapeOf;
using cuda::toAddress;

// What __cudamem_call_begin leaves for the function that it returns.
struct PendingCall {
  core::Sanitizer* sanitizer;
  core::HostCall host;
  void* real;
  core::StreamHandle defaultStream;
};
PendingCall& pendingCall();

// Calling it calls the real function.
template <class Signature>
class Call;

template <class Result, class... Args>
class Call<Result(Args...)> {
 public:
  Call() : pending_(pendingCall()) {}

  Status operator()(Args... args) const {
    return reinterpret_cast<Result (*)(Args...)>(pending_.real)(args...);
  }

  core::Sanitizer* operator->() const { return pending_.sanitizer; }
  [[nodiscard]] const core::HostCall& host() const { return pending_.host; }
  [[nodiscard]] core::StreamHandle stream(CUstream handle = nullptr) const {
    return handle != nullptr ? reinterpret_cast<uintptr_t>(handle) : pending_.defaultStream;
  }

 private:
  const PendingCall pending_;  // A copy, since the real function may call back into checked code.
};

template <class Signature, const auto& Handler>
struct Thunk;

template <class Result, class... Args, const auto& Handler>
struct Thunk<Result(Args...), Handler> {
  static Result run(Args... args) {
    return guarded([&] { return static_cast<Result>(Handler(Call<Result(Args...)>(), args...)); });
  }
};

struct Interceptor {
  const char* symbol;  // With its version, and without _ptds or _ptsz.
  void* function;
};

#define CUDAMEM_QUOTE(name) #name
#define CUDAMEM_INTERCEPT(api, ...)                                                      \
  Interceptor {                                                                          \
    CUDAMEM_QUOTE(api), reinterpret_cast<void*>(&Thunk<decltype(api), __VA_ARGS__>::run) \
  }

// One for each family of functions.
std::span<const Interceptor> allocationInterceptors();
std::span<const Interceptor> copyInterceptors();
std::span<const Interceptor> graphInterceptors();
std::span<const Interceptor> launchInterceptors();
std::span<const Interceptor> lifetimeInterceptors();
std::span<const Interceptor> queryInterceptors();
std::span<const Interceptor> waitInterceptors();

// The stream among a call's last arguments, or null.
inline CUstream streamAmong() { return nullptr; }
template <class First, class... Rest>
CUstream streamAmong(First first, Rest... rest) {
  if constexpr (std::is_same_v<First, CUstream>) {
    return first;
  } else {
    return streamAmong(rest...);
  }
}

template <class... Args>
inline constexpr bool kHasStream = (std::is_same_v<Args, CUstream> || ...);

}  // namespace cudamem::intercept
