// Textures, surfaces, and the arrays behind them.

#include "intercept/handlers/interceptor.h"
#include "support/unique_id.h"

namespace cudamem::intercept {
namespace {

template <uint64_t KeyBits>
constexpr auto kCreate = [](auto call, auto* handle, auto... rest) {
  const Status status = call(handle, rest...);
  if (core::ContextState* context = status == core::kSuccess ? call->contexts.current() : nullptr)
    context->textures().add(*handle | KeyBits);
  return status;
};

template <uint64_t KeyBits>
constexpr auto kDestroy = [](auto call, auto handle) {
  if (const auto context = call->contexts.find(call->backend.currentContext()))
    context->textures().remove(handle | KeyBits);
  return call(handle);
};

constexpr auto kFreeArray = [](auto call, auto array) {
  // Once it is freed, another thread may be given its handle and make a texture of that.
  const uint64_t before = core::uniqueId();
  const Status status = call(array);
  if (status != core::kSuccess) return status;
  const auto all = call->contexts.all();
  for (const auto& context : *all) context->textures().afterArrayIsFreed(array, before);
  return status;
};

}  // namespace

std::span<const Interceptor> textureInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT(cudaCreateTextureObject, kCreate<0>),
      CUDAMEM_INTERCEPT(cuTexObjectCreate, kCreate<0>),
      CUDAMEM_INTERCEPT(cudaCreateSurfaceObject, kCreate<abi::kSurfaceKey>),
      CUDAMEM_INTERCEPT(cuSurfObjectCreate, kCreate<abi::kSurfaceKey>),
      CUDAMEM_INTERCEPT(cudaDestroyTextureObject, kDestroy<0>),
      CUDAMEM_INTERCEPT(cuTexObjectDestroy, kDestroy<0>),
      CUDAMEM_INTERCEPT(cudaDestroySurfaceObject, kDestroy<abi::kSurfaceKey>),
      CUDAMEM_INTERCEPT(cuSurfObjectDestroy, kDestroy<abi::kSurfaceKey>),
      CUDAMEM_INTERCEPT(cudaFreeArray, kFreeArray),
      CUDAMEM_INTERCEPT(cuArrayDestroy, kFreeArray),
      CUDAMEM_INTERCEPT(cudaFreeMipmappedArray, kFreeArray),
      CUDAMEM_INTERCEPT(cuMipmappedArrayDestroy, kFreeArray),
  };
  return kRows;
}

}  // namespace cudamem::intercept
