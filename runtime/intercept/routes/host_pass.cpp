// What instrumented host code calls. Finds each CUDA function's interceptor once per call site.
#pragma GCC visibility push(default)

#include "abi/entry_points.h"
#pragma GCC visibility pop

#include <algorithm>
#include <atomic>
#include <cctype>

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "core/stacks/call_stack.h"
#include "intercept/handlers/interceptor.h"
#include "intercept/routes/observer.h"
#include "intercept/startup/lifecycle.h"

namespace cudamem::intercept {
namespace {

// These work without a device. Picking a backend for them would initialise CUDA, and a program that
// went on to fork could not use it in the child.
constexpr std::string_view kNeedNoBackend[] = {
    "cudaGetErrorName",      "cudaGetErrorString", "cudaRuntimeGetVersion", "cudaDriverGetVersion",
    "cudaCreateChannelDesc", "cuDriverGetVersion", "cuGetErrorName",        "cuGetErrorString"};

constexpr const char* kCudaNames[] = {
#include "cuda_names.inc"
};

// What to do about one CUDA function.
struct Delivery : Handling {
  bool isCuda = false;  // Not a library's or the program's, whose results mean other things.
  void* replacement = nullptr;  // The backend's own implementation.
  bool isLibrary = false;
  bool isRefused = false;  // It needs a GPU, and the backend has none.
};

bool needsNoBackend(std::string_view symbol) {
  return std::ranges::find(kNeedNoBackend, symbol) != std::end(kNeedNoBackend);
}

// The pass routes cudaFoo and cuFoo, which may be the program's own, and the libraries' functions.
bool isLibraryFunction(std::string_view symbol) {
  return !symbol.starts_with("__cuda") && !symbol.starts_with("cuda") &&
         std::isupper(static_cast<unsigned char>(symbol[2])) == 0;
}

Delivery makeDelivery(const char* symbol, core::Backend& backend) {
  Delivery delivery{handlingOf(symbol)};
  delivery.replacement = backend.resolve(symbol);
  delivery.isCuda = std::ranges::find(kCudaNames, delivery.name) != std::end(kCudaNames);
  delivery.isLibrary = isLibraryFunction(symbol);
  delivery.isRefused = !backend.hasCudaBehindIt() && delivery.replacement == nullptr &&
                       (delivery.isCuda || delivery.isLibrary) && !needsNoBackend(symbol);
  return delivery;
}

const Delivery* cachedDelivery(abi::CallSite& site) {
  return static_cast<const Delivery*>(std::atomic_ref(site.cache).load(std::memory_order_acquire));
}

const Delivery& deliveryFor(abi::CallSite& site, core::Backend& backend) {
  if (const Delivery* delivery = cachedDelivery(site)) return *delivery;
  static std::mutex mutex;
  static auto& deliveries = *new std::map<std::string, Delivery>;  // Needed until the very end.
  const std::lock_guard lock(mutex);
  auto found = deliveries.find(site.api);
  if (found == deliveries.end())
    found = deliveries.emplace(site.api, makeDelivery(site.api, backend)).first;
  std::atomic_ref(site.cache).store(&found->second, std::memory_order_release);
  return found->second;
}

void* begin(abi::CallSite& site, void* real) {
  core::Sanitizer* running = sanitizerIfStarted();
  if (running == nullptr) {
    if (needsNoBackend(site.api)) return real;
    running = sanitizer();
    if (running == nullptr) return real;
  }
  const Delivery& delivery = deliveryFor(site, running->backend);
  if (delivery.isRefused) {
    core::StackDepot& stacks = running->stacks;
    refuse(delivery.name, stacks.stack(stacks.capture({.site = &site})));
  }
  core::callNotes() = {};
  if (delivery.isLibrary) beginLibraryCall(site);
  if (delivery.replacement != nullptr) real = delivery.replacement;
  if (delivery.interceptor == nullptr) return real;
  pendingCall() = {
      running, {delivery.name.c_str(), delivery.api, &site}, real, delivery.defaultStream};
  return delivery.interceptor->function;
}

void onFailure(abi::CallSite& site, Status status) {
  core::Sanitizer* running = sanitizerIfStarted();
  const Delivery* delivery = cachedDelivery(site);
  if (running == nullptr || delivery == nullptr) return;
  const core::HostCall call{delivery->name.c_str(), delivery->api, &site};
  if (delivery->isCuda) {
    running->afterFailure(call, status);
  } else if (delivery->name == "__cudaPopCallConfiguration" &&
             status == cudaErrorMissingConfiguration) {
    running->launcher.reportUnconfigured(call);
  }
}

}  // namespace

}  // namespace cudamem::intercept

using cudamem::intercept::guarded;

void __cudamem_register_module(const cudamem::abi::HostModule* module) {
  guarded([&] {
    using namespace cudamem::intercept;
    addModule(*module, [] { startObserving(Entry::Linked); });
  });
}

void __cudamem_unregister_module(const cudamem::abi::HostModule* module) {
  guarded([&] { cudamem::intercept::removeModule(*module); });
}

void* __cudamem_call_begin(cudamem::abi::CallSite* site, void* real) {
  return guarded([&] { return cudamem::intercept::begin(*site, real); });
}

int __cudamem_call_end(cudamem::abi::CallSite* site, int result) {
  cudamem::intercept::endLibraryCall(*site);
  if (result != 0) guarded([&] { cudamem::intercept::onFailure(*site, result); });
  return result;
}

uint32_t __cudamem_frame_push(const cudamem::abi::HostFrame* frame) {
  return cudamem::core::pushFrame(frame);
}

void __cudamem_frame_pop(uint32_t depth) { cudamem::core::popFrames(depth); }
