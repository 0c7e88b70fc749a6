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

#include "core/call_stack.h"
#include "intercept/interceptor.h"
#include "intercept/lifecycle.h"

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
struct Route {
  std::string name;  // As users know it.
  core::Api api = core::Api::Runtime;
  bool isCuda =
      false;  // Rather than a library's or the program's, whose results mean other things.
  core::StreamHandle defaultStream = core::kLegacyStream;
  void* replacement = nullptr;  // The backend's own implementation.
  void* interceptor = nullptr;
  bool isRefused = false;  // It needs a GPU, and the backend has none.
};

constinit thread_local PendingCall pending{};

void* findInterceptor(std::string_view symbol) {
  for (const auto family :
       {allocationInterceptors(), copyInterceptors(), graphInterceptors(), launchInterceptors(),
        lifetimeInterceptors(), queryInterceptors(), waitInterceptors()}) {
    for (const Interceptor& row : family) {
      if (symbol == row.symbol) return row.function;
    }
  }
  return nullptr;
}

bool needsNoBackend(std::string_view symbol) {
  return std::ranges::find(kNeedNoBackend, symbol) != std::end(kNeedNoBackend);
}

// The pass routes cudaFoo and cuFoo, which may be the program's own, and the libraries' functions.
bool isLibraryFunction(std::string_view symbol) {
  return !symbol.starts_with("__cuda") && !symbol.starts_with("cuda") &&
         std::isupper(static_cast<unsigned char>(symbol[2])) == 0;
}

Route makeRoute(const char* symbol, core::Backend& backend) {
  Route route;
  std::string_view name = symbol;
  if (name.ends_with("_ptds") || name.ends_with("_ptsz")) {
    route.defaultStream = core::kPerThreadStream;
    name = name.substr(0, name.rfind('_'));
  }
  route.interceptor = findInterceptor(name);
  route.replacement = backend.resolve(symbol);
  route.name = name.substr(0, name.rfind("_v"));
  route.isCuda = std::ranges::find(kCudaNames, route.name) != std::end(kCudaNames);
  if (!name.starts_with("cuda")) route.api = core::Api::Driver;
  route.isRefused = !backend.hasCudaBehindIt() && route.replacement == nullptr &&
                    (route.isCuda || isLibraryFunction(name)) && !needsNoBackend(name);
  return route;
}

const Route* cachedRoute(abi::CallSite& site) {
  return static_cast<const Route*>(std::atomic_ref(site.cache).load(std::memory_order_acquire));
}

const Route& routeFor(abi::CallSite& site, core::Backend& backend) {
  if (const Route* route = cachedRoute(site)) return *route;
  static std::mutex mutex;
  static auto& routes = *new std::map<std::string, Route>;  // Needed until the very end.
  const std::lock_guard lock(mutex);
  auto found = routes.find(site.api);
  if (found == routes.end()) found = routes.emplace(site.api, makeRoute(site.api, backend)).first;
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
  const Route& route = routeFor(site, running->process.backend);
  if (route.isRefused) {
    core::StackDepot& stacks = running->process.stacks;
    refuse(route.name, stacks.stack(stacks.capture(&site)));
  }
  core::callNotes() = {};
  if (route.replacement != nullptr) real = route.replacement;
  if (route.interceptor == nullptr) return real;
  pending = {running, {route.name.c_str(), route.api, &site}, real, route.defaultStream};
  return route.interceptor;
}

void onFailure(abi::CallSite& site, Status status) {
  core::Sanitizer* running = sanitizerIfStarted();
  const Route* route = cachedRoute(site);
  if (running == nullptr || route == nullptr) return;
  const core::HostCall call{route->name.c_str(), route->api, &site};
  if (route->isCuda) {
    running->afterFailure(call, status);
  } else if (route->name == "__cudaPopCallConfiguration" &&
             status == cudaErrorMissingConfiguration) {
    running->launcher.reportUnconfigured(call);
  }
}

}  // namespace

PendingCall& pendingCall() { return pending; }

}  // namespace cudamem::intercept

using cudamem::intercept::guarded;

void __cudamem_register_module(const cudamem::abi::HostModule* module) {
  guarded([&] { cudamem::intercept::addModule(*module); });
}

void __cudamem_unregister_module(const cudamem::abi::HostModule* module) {
  guarded([&] { cudamem::intercept::removeModule(*module); });
}

void* __cudamem_call_begin(cudamem::abi::CallSite* site, void* real) {
  return guarded([&] { return cudamem::intercept::begin(*site, real); });
}

int __cudamem_call_end(cudamem::abi::CallSite* site, int result) {
  if (result != 0) guarded([&] { cudamem::intercept::onFailure(*site, result); });
  return result;
}

uint32_t __cudamem_frame_push(const cudamem::abi::HostFrame* frame) {
  return cudamem::core::pushFrame(frame);
}

void __cudamem_frame_pop(uint32_t depth) { cudamem::core::popFrames(depth); }
