#include "intercept/startup/lifecycle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "cuda/gpu_backend.h"
#include "intercept/handlers/guarded.h"
#include "intercept/startup/endings.h"
#include "intercept/startup/watcher.h"
#include "report/report_text.h"
#include "support/diagnostics.h"

namespace cudamem::intercept {
namespace {

constexpr char kCpuLibrary[] = "libcudamem_cpu.so";

// Never destroyed: checked code may call CUDA from any static destructor.
struct Startup {
  const core::Options options = core::optionsFromEnvironment();
  std::recursive_mutex mutex;
  std::vector<const abi::HostModule*> modules;
  bool isWanted = false;  // A child process may have loaded us only through NVTX.
  bool isInherited = false;
  bool isRewriting = false;
  core::Observation observation = core::Observation::None;
  core::AddressSpace::Observer observer;
};

Startup& startup() {
  static Startup& instance = *new Startup;
  return instance;
}

std::string ownPath() {
  Dl_info self{};
  dladdr(&started, &self);
  return self.dli_fname != nullptr ? self.dli_fname : "";
}

core::Backend* loadCpuBackend(std::string& problem) {
  const std::string self = ownPath();
  const std::string path = self.substr(0, self.rfind('/') + 1) + kCpuLibrary;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* factory = library != nullptr ? dlsym(library, core::kBackendFactorySymbol) : nullptr;
  if (factory != nullptr) {
    return reinterpret_cast<core::BackendFactory>(factory)(
        {&startup().options,
         [](const core::Finding& finding) { started.load()->findings.report(finding); }, refuse});
  }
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

core::Rewriter* newRewriter() {
  std::error_code error;
  const std::filesystem::path prefix =
      std::filesystem::canonical(ownPath(), error).parent_path().parent_path();
  return new core::Rewriter({prefix / "libexec/cudamem/rewriter", core::Cache::defaultFolder()});
}

void beginExit() {
  core::Sanitizer* running = sanitizerIfStarted();
  if (running == nullptr) return;
  guarded([&] { running->beginExit(); });
  quietWatcher();
}

void onContextOpened() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Exit handlers run newest first, so this one precedes those of the driver and cudart.
    std::atexit(beginExit);
    startWatcher(*started);
    catchFatalSignals();
  });
}

void afterForkInChild() {
  watcherAfterFork();
  if (started == nullptr) return;
  startup().isInherited = true;
  started = nullptr;
}

void finish(int /*status*/, void* /*unused*/) {
  core::Sanitizer* running = sanitizerIfStarted();
  if (running == nullptr) return;
  const std::optional<int> status = guarded([&] { return running->endExit(); });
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

void refuse(const std::string& what, const core::Stack& stack) {
  static std::mutex mutex;  // Of many threads that get here, one speaks.
  mutex.lock();
  core::Stack place = stack;
  if (core::Sanitizer* running = sanitizerIfStarted()) {
    core::StackDepot& stacks = running->stacks;
    if (place.empty()) place = stacks.stack(stacks.capture({}));
    const auto all = running->contexts.all();
    for (const auto& context : *all) {
      if (core::RecordRing* ring = context->ring()) ring->flush();
    }
  }
  std::string text = "the CPU backend cannot run " + what;
  if (const core::Frame* frame = core::userFrame(place)) {
    text += "\nat " + frame->function + "  " + core::fileAndLine(*frame);
  }
  core::fatal(core::kUnsupportedStatus, text + "\nRun this program on a GPU.");
}

void wantChecks(void (*observe)()) {
  Startup& state = startup();
  const std::lock_guard lock(state.mutex);
  if (std::exchange(state.isWanted, true)) return;
  // A tool that the user chose comes first.
  setenv("NVTX_INJECTION64_PATH", ownPath().c_str(), 0);
  if (state.options.backend != core::BackendChoice::Cpu && state.options.cupti) observe();
}

void wantRewriting() {
  wantChecks([] {});
  const std::lock_guard lock(startup().mutex);
  if (std::exchange(startup().isRewriting, true)) return;
  setObservation(
      cuda::isCudaInitialised() ? core::Observation::FromNowOn : core::Observation::FromTheStart,
      {});
}

bool isRewriting() { return startup().isRewriting; }

void setObservation(core::Observation observation, core::AddressSpace::Observer observer) {
  startup().observation = observation;
  startup().observer = std::move(observer);
}

void addModule(const abi::HostModule& module, void (*observe)()) {
  if (module.version != abi::kVersion) {
    core::fatal(core::kUsageStatus,
                std::string(module.source) +
                    " was compiled for another version of libcudamem.so; rebuild it");
  }
  Startup& state = startup();
  const std::lock_guard lock(state.mutex);
  wantChecks(observe);
  state.modules.push_back(&module);
  if (core::Sanitizer* running = started) running->backend.addModule(module);
}

void removeModule(const abi::HostModule& module) {
  Startup& state = startup();
  const std::lock_guard lock(state.mutex);
  std::erase(state.modules, &module);
  core::StackDepot::forgetAddresses();
  core::Sanitizer* running = started;
  if (running == nullptr) return;
  if (!running->isExiting) running->forgetImages();
  running->backend.removeModule(module);
}

core::Sanitizer* sanitizer() {
  if (core::Sanitizer* running = sanitizerIfStarted()) return running;
  Startup& state = startup();
  if (state.isInherited) return nullptr;
  const std::lock_guard lock(state.mutex);
  if (core::Sanitizer* running = started) return running;

  core::Backend& backend = chooseBackend(state.options.backend);
  for (const abi::HostModule* module : state.modules) backend.addModule(*module);
  auto* fresh =
      new core::Sanitizer(state.options, backend, onContextOpened,
                          state.isRewriting && backend.hasCudaBehindIt() ? newRewriter() : nullptr);
  if (!backend.hasNoOtherMemory()) fresh->memory.setObservation(state.observation, state.observer);
  started = fresh;
  catchAbruptExits();
  pthread_atfork(watcherBeforeFork, watcherAfterFork, afterForkInChild);
  return fresh;
}

core::Sanitizer* sanitizerIfCudaIsUp() {
  if (core::Sanitizer* running = sanitizerIfStarted()) return running;
  return startup().isWanted && cuda::isCudaInitialised() ? sanitizer() : nullptr;
}

}  // namespace cudamem::intercept
