// How a function of ours comes to stand in for one of cudart's.
#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "cpu/machine/machine.h"

namespace cudamem::cpu {

// What cudart keeps for each host thread.
struct HostThread {
  cudaError_t lastError = cudaSuccess;
  bool usesPerThreadStream = false;  // In the call that it is making.
};
HostThread& hostThread();

// Most calls fail once a kernel has killed the context.
enum class Needs : uint8_t { EmulatedContext, Nothing };

template <class Signature, auto Body, Needs Need>
struct ApiFunction;

template <class... Args, auto Body, Needs Need>
struct ApiFunction<cudaError_t(Args...), Body, Need> {
  template <bool UsesPerThreadStream>
  static cudaError_t run(Args... args) noexcept {
    HostThread& thread = hostThread();
    thread.usesPerThreadStream = UsesPerThreadStream;
    auto status = Need == Needs::EmulatedContext ? cudaError_t(machine().fault()) : cudaSuccess;
    if (status == cudaSuccess) status = Body(args...);
    if (status != cudaSuccess && status != cudaErrorNotReady) thread.lastError = status;
    return status;
  }
};

struct ApiRow {
  const char* name;
  void* function;
  void* perThreadFunction;  // For the name with _ptds or _ptsz.
};

template <class Function>
ApiRow makeRow(const char* name) {
  return {name, reinterpret_cast<void*>(&Function::template run<false>),
          reinterpret_cast<void*>(&Function::template run<true>)};
}

// The signature comes from the toolkit's header. The body may be a generic lambda.
#define CUDAMEM_API(name, ...) \
  makeRow<ApiFunction<decltype(name), __VA_ARGS__, Needs::EmulatedContext>>(#name)
#define CUDAMEM_API_WITHOUT_CONTEXT(name, ...) \
  makeRow<ApiFunction<decltype(name), __VA_ARGS__, Needs::Nothing>>(#name)

// For hints and tuning, which mean nothing here.
inline constexpr auto kIgnore = [](auto...) { return cudaSuccess; };

template <class Out, class Value>
cudaError_t answer(Out* out, const Value& value) {
  if (out == nullptr) return cudaErrorInvalidValue;
  *out = static_cast<Out>(value);
  return cudaSuccess;
}

// One for each family of functions.
std::span<const ApiRow> allocationFunctions();
std::span<const ApiRow> copyFunctions();
std::span<const ApiRow> deviceFunctions();
std::span<const ApiRow> graphFunctions();
std::span<const ApiRow> launchFunctions();
std::span<const ApiRow> streamFunctions();

}  // namespace cudamem::cpu
