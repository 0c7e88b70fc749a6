#include "intercept/lifecycle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "core/diagnostics.h"
#include "cuda/gpu_backend.h"

namespace cudamem::intercept {
namespace {

constexpr char kCpuLibrary[] = "libcudamem_cpu.so";

// Never destroyed: checked code may call CUDA from any static destructor.
struct Startup {
  const core::Options options = core::optionsFromEnvironment();
  std::recursive_mutex mutex;
  std::vector<const abi::HostModule*> modules;
  bool isInherited = false;
};

Startup& startup() {
  static Startup& instance = *new Startup;
  return instance;
}

constinit std::atomic<core::Sanitizer*> started = nullptr;

core::Backend* loadCpuBackend(std::string& problem) {
  Dl_info self{};
  dladdr(&started, &self);
  std::string path = self.dli_fname != nullptr ? self.dli_fname : "";
  path = path.substr(0, path.rfind('/') + 1) + kCpuLibrary;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* factory = library != nullptr ? dlsym(library, core::kBackendFactorySymbol) : nullptr;
  if (factory != nullptr) return reinterpret_cast<core::BackendFactory>(factory)();
  problem = dlerror();
  return nullptr;
}

core::Backend& chooseBackend(core::BackendChoice choice) {
  std::string noGpu;
  if (choice != core::BackendChoice::Cpu) {
    if (auto backend = cuda::createGpuBackend(noGpu)) return *backend.release();
    if (choice == core::BackendChoice::Gpu) {
      core::fatal(core::kUnsupportedStatus, "backend=gpu, but " + noGpu);
    }
  }
  std::string noCpu;
  core::Backend* backend = loadCpuBackend(noCpu);
  if (backend == nullptr) {
    core::fatal(core::kUnsupportedStatus, (noGpu.empty() ? "" : noGpu + ", and ") +
                                              "the CPU backend cannot be loaded: " + noCpu);
  }
  if (!noGpu.empty()) core::warn(noGpu + ", so kernels run on the CPU");
  return *backend;
}

// Exit handlers run newest first, so this one precedes those of the driver and cudart.
void registerExitHandler() {
  static std::once_flag once;
  std::call_once(once, [] {
    std::atexit([] {
      if (core::Sanitizer* running = sanitizerIfStarted()) running->beginExit();
    });
  });
}

void afterForkInChild() {
  core::Sanitizer* inherited = started;
  if (inherited == nullptr || inherited->process.backend.survivesFork()) return;
  startup().isInherited = true;
  started = nullptr;
}

void finish(int /*status*/, void* /*unused*/) {
  core::Sanitizer* running = sanitizerIfStarted();
  const std::optional<int> status = running != nullptr ? running->endExit() : std::nullopt;
  if (!status) return;
  std::fflush(nullptr);
  _exit(*status);
}

// A handler that is registered now runs last of all, after every library's destructors. The
// library is linked so that it is never unloaded.
__attribute__((destructor)) void scheduleFinish() {
  if (on_exit(finish, nullptr) != 0) finish(0, nullptr);
}

}  // namespace

void addModule(const abi::HostModule& module) {
  if (module.version != abi::kVersion) {
    core::fatal(core::kUsageStatus,
                std::string(module.source) +
                    " was compiled for another version of libcudamem.so; rebuild it");
  }
  Startup& state = startup();
  const std::lock_guard lock(state.mutex);
  state.modules.push_back(&module);
  if (core::Sanitizer* running = started) running->process.backend.addModule(module);
}

void removeModule(const abi::HostModule& module) {
  Startup& state = startup();
  const std::lock_guard lock(state.mutex);
  std::erase(state.modules, &module);
  core::StackDepot::forgetAddresses();
  core::Sanitizer* running = started;
  if (running == nullptr) return;
  if (!running->process.isExiting) running->forgetImages();
  running->process.backend.removeModule(module);
}

core::Sanitizer* sanitizerIfStarted() { return started.load(std::memory_order_acquire); }

core::Sanitizer* sanitizer() {
  if (core::Sanitizer* running = sanitizerIfStarted()) return running;
  Startup& state = startup();
  if (state.isInherited) return nullptr;
  const std::lock_guard lock(state.mutex);
  if (core::Sanitizer* running = started) return running;

  core::Backend& backend = chooseBackend(state.options.backend);
  for (const abi::HostModule* module : state.modules) backend.addModule(*module);
  started = new core::Sanitizer(state.options, backend, registerExitHandler);
  pthread_atfork(nullptr, nullptr, afterForkInChild);
  return started;
}

}  // namespace cudamem::intercept
