// How a handler comes to stand in for a CUDA function.
//
// A handler is a callable that takes a Call and then the function's arguments. The signature comes
// from the toolkit's header, so one generic handler can serve a cudart function and its
// counterpart in the driver. A route only delivers calls: it fills in pendingCall(), and calls the
// interceptor in place of the real function.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <span>
#include <tuple>
#include <type_traits>

#include "core/sanitizer.h"
#include "cuda/arguments.h"
#include "intercept/handlers/guarded.h"
#include "support/align.h"

namespace cudamem::intercept {

using core::Status;
using cuda::fromAddress;
using cuda::handleAs;
using cuda::packedParamsIn;
using cuda::shapeOf;
using cuda::toAddress;

// What a route leaves for the interceptor.
struct PendingCall {
  core::Sanitizer* sanitizer;
  core::HostCall host;
  void* real;  // On the observer's route it takes no arguments, since it cannot pass them on.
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
    if (!pending_.host.canBeAltered()) return reinterpret_cast<Status (*)()>(pending_.real)();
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

template <class T>
T takeMember(const std::byte* packed, size_t& offsetBytes) {
  T value;
  offsetBytes = core::alignUp(offsetBytes, alignof(T));
  std::memcpy(&value, packed + offsetBytes, sizeof(T));
  offsetBytes += sizeof(T);
  return value;
}

template <class Signature, const auto& Handler>
struct Thunk;

template <class Result, class... Args, const auto& Handler>
struct Thunk<Result(Args...), Handler> {
  static Result run(Args... args) {
    return guarded([&] {
      const Call<Result(Args...)> call;
      const Status status = Handler(call, args...);
      // Checked code tells of every failure, also of calls that have no handler.
      if (status != core::kSuccess && call.host().route == core::Route::Interposer)
        call->afterFailure(call.host(), status);
      return static_cast<Result>(status);
    });
  }

  // Takes the arguments from a structure that has one member for each.
  static void runPacked([[maybe_unused]] const std::byte* packed) {
    [[maybe_unused]] size_t offsetBytes = 0;
    std::apply(run, std::tuple<Args...>{takeMember<Args>(packed, offsetBytes)...});
  }
};

struct Interceptor {
  const char* symbol;  // With its version, and without _ptds or _ptsz.
  void* function;
  void (*runPacked)(const std::byte* arguments);
};

template <class Signature, const auto& Handler>
Interceptor interceptAs(const char* symbol) {
  using Chosen = Thunk<Signature, Handler>;
  return {symbol, reinterpret_cast<void*>(&Chosen::run), &Chosen::runPacked};
}

#define CUDAMEM_QUOTE(name) #name
#define CUDAMEM_INTERCEPT(api, ...) interceptAs<decltype(api), __VA_ARGS__>(CUDAMEM_QUOTE(api))

// What a route needs to know of one symbol.
struct Handling {
  std::string name;  // As users know it.
  core::Api api = core::Api::Runtime;
  core::StreamHandle defaultStream = core::kLegacyStream;
  const Interceptor* interceptor = nullptr;
};
Handling handlingOf(std::string_view symbol);

// One for each family of functions.
std::span<const Interceptor> allocationInterceptors();
std::span<const Interceptor> copyInterceptors();
std::span<const Interceptor> graphInterceptors();
std::span<const Interceptor> imageInterceptors();
std::span<const Interceptor> launchInterceptors();
std::span<const Interceptor> lifetimeInterceptors();
std::span<const Interceptor> queryInterceptors();
std::span<const Interceptor> textureInterceptors();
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
