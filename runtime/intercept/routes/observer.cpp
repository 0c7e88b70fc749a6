#include "intercept/routes/observer.h"

#include <cupti.h>
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "abi/interposer.h"
#include "cuda/driver.h"
#include "cuda/gpu_backend.h"
#include "intercept/routes/cupti_library.h"
#include "intercept/routes/watched_call.h"
#include "intercept/startup/lifecycle.h"

namespace cudamem::intercept {
namespace {

struct Row {
  CUpti_CallbackId id;
  const char* symbol;
};
#define ROW(name, version) \
  Row { CUPTI_DRIVER_TRACE_CBID_##name##version, #name #version }
#define STREAM_ROWS(name, version)                              \
  Row{CUPTI_DRIVER_TRACE_CBID_##name##version, #name #version}, \
      Row{CUPTI_DRIVER_TRACE_CBID_##name##version##_ptsz, #name #version "_ptsz"}

constexpr Row kAlways[] = {
    ROW(cuMemAlloc, _v2),
    ROW(cuMemAllocManaged, ),
    ROW(cuMemAllocHost, _v2),
    ROW(cuMemHostAlloc, ),
    ROW(cuMemAllocPitch, _v2),
    STREAM_ROWS(cuMemAllocAsync, ),
    STREAM_ROWS(cuMemAllocFromPoolAsync, ),
    ROW(cuMemHostRegister, _v2),
    ROW(cuMemFree, _v2),
    ROW(cuMemFreeHost, ),
    STREAM_ROWS(cuMemFreeAsync, ),
    ROW(cuMemHostUnregister, ),
    ROW(cuIpcCloseMemHandle, ),
    ROW(cuIpcGetMemHandle, ),
    ROW(cuMemPoolCreate, ),
    ROW(cuMemPoolDestroy, ),
    ROW(cuMemPoolImportPointer, ),
    ROW(cuMemCreate, ),
    ROW(cuMemMap, ),
    ROW(cuMemUnmap, ),
    STREAM_ROWS(cuStreamBeginCapture, _v2),
    STREAM_ROWS(cuStreamBeginCaptureToGraph, ),
    STREAM_ROWS(cuStreamEndCapture, ),
    ROW(cuStreamDestroy, _v2),
    ROW(cuGraphInstantiate, ),
    ROW(cuGraphInstantiate, _v2),
    ROW(cuGraphInstantiateWithFlags, ),
    STREAM_ROWS(cuGraphInstantiateWithParams, ),
    ROW(cuGraphExecUpdate, ),
    ROW(cuGraphExecUpdate, _v2),
    ROW(cuGraphExecKernelNodeSetParams, _v2),
    ROW(cuGraphExecNodeSetParams, ),
    ROW(cuGraphExecChildGraphNodeSetParams, ),
    ROW(cuGraphKernelNodeGetParams, ),
    ROW(cuGraphKernelNodeGetParams, _v2),
    ROW(cuGraphExecDestroy, ),
    ROW(cuGraphDestroy, ),
    ROW(cuGraphDestroyNode, ),
    STREAM_ROWS(cuGraphLaunch, ),
    ROW(cuTexObjectCreate, ),
    ROW(cuTexObjectDestroy, ),
    ROW(cuSurfObjectCreate, ),
    ROW(cuSurfObjectDestroy, ),
    ROW(cuArrayDestroy, ),
    ROW(cuMipmappedArrayDestroy, ),
    ROW(cuModuleUnload, ),
    ROW(cuLibraryUnload, ),
    ROW(cuCtxDestroy, _v2),
    ROW(cuDevicePrimaryCtxReset, ),
    ROW(cuDevicePrimaryCtxReset, _v2),
};
// Hearing of every launch slows each one, so it is on only around libraries' calls, or once there
// may be a kernel of ours.
constexpr Row kLaunches[] = {
    STREAM_ROWS(cuLaunchKernel, ),
    STREAM_ROWS(cuLaunchKernelEx, ),
    STREAM_ROWS(cuLaunchCooperativeKernel, ),
};
// These matter only once there is stream-ordered memory.
constexpr Row kWaits[] = {
    STREAM_ROWS(cuStreamWaitEvent, ),
    STREAM_ROWS(cuStreamSynchronize, ),
    STREAM_ROWS(cuStreamQuery, ),
    STREAM_ROWS(cuMemcpyDtoHAsync, _v2),
    ROW(cuMemcpyDtoH, _v2),
    STREAM_ROWS(cuMemcpyAsync, ),
    ROW(cuMemcpy, ),
    ROW(cuCtxWaitEvent, ),
    ROW(cuGreenCtxWaitEvent, ),
    STREAM_ROWS(cuEventRecord, ),
    STREAM_ROWS(cuEventRecordWithFlags, ),
    ROW(cuCtxRecordEvent, ),
    ROW(cuGreenCtxRecordEvent, ),
    STREAM_ROWS(cuStreamWaitValue32, _v2),
    STREAM_ROWS(cuStreamWaitValue64, _v2),
    STREAM_ROWS(cuStreamBatchMemOp, _v2),
    STREAM_ROWS(cuWaitExternalSemaphoresAsync, ),
    STREAM_ROWS(cuLaunchHostFunc, ),
    STREAM_ROWS(cuStreamAddCallback, ),
    ROW(cuEventSynchronize, ),
    ROW(cuEventQuery, ),
    ROW(cuCtxSynchronize, ),
    ROW(cuCtxSynchronize, _v2),
};

#undef ROW
#undef STREAM_ROWS

constexpr CUpti_CallbackId kLoads[] = {
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoad, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData,
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary,
    CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile};
// We call this function to learn whether we still hear of calls.
constexpr CUpti_CallbackId kHeartbeat = CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion;

// Switching costs as much as hearing of several launches, and libraries' calls come in runs.
constexpr unsigned kLaunchesAfterLibraries = 16;

struct Subscription {
  const cuda::Driver* driver;
  Cupti cupti;
  CUpti_SubscriberHandle handle;
  std::map<CUpti_CallbackId, Handling> handlings;
  std::atomic<bool> hearsLaunches = false;
  std::atomic<bool> hearsWaits = false;
  std::mutex mutex;  // For switching callbacks on and off.
  unsigned threadsInLibraries = 0;
  unsigned launchesLeft = 0;  // To hear of outside libraries. Zero if that is switched off.
};

constinit Subscription* subscription = nullptr;  // Never destroyed.
constinit thread_local bool heardHeartbeat = false;
constinit thread_local const abi::CallSite* libraryCall = nullptr;

void enable(CUpti_CallbackId id, bool isWanted = true) {
  subscription->cupti.enableCallback(isWanted ? 1 : 0, subscription->handle,
                                     CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void enableOnce(std::atomic<bool>& isEnabled, std::span<const Row> rows) {
  if (isEnabled) return;
  const std::lock_guard lock(subscription->mutex);
  for (const Row& row : rows) enable(row.id);
  isEnabled = true;
}

// cuptiFinalize, which any profiler may call, ends the subscription without a word.
bool isAttached() {
  if (isWatchingCall()) return true;
  heardHeartbeat = false;
  int version = 0;
  subscription->driver->cuDriverGetVersion(&version);
  return heardHeartbeat;
}

bool followWaits() {
  if (subscription->hearsWaits || !isAttached()) return false;
  enableOnce(subscription->hearsWaits, kWaits);
  return true;
}

void afterLoad(CUpti_CallbackId id, const void* params) {
  size_t sizeBytes = 0;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile ||
      subscription->driver->cuModuleGetGlobal(
          nullptr, &sizeBytes, *static_cast<const cuModuleLoad_params*>(params)->module,
          abi::kStateSymbol) == CUDA_SUCCESS) {
    enableOnce(subscription->hearsLaunches, kLaunches);
  }
}

bool isLaunch(CUpti_CallbackId id) { return std::ranges::count(kLaunches, id, &Row::id) != 0; }

void afterLaunchOutsideLibraries() {
  if (subscription->hearsLaunches) return;
  const std::lock_guard lock(subscription->mutex);
  // Another thread may just have switched them on for good.
  if (subscription->hearsLaunches || subscription->threadsInLibraries != 0 ||
      subscription->launchesLeft == 0 || --subscription->launchesLeft != 0) {
    return;
  }
  for (const Row& row : kLaunches) enable(row.id, false);
}

void onCallback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
  heardHeartbeat |= id == kHeartbeat;
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id == kHeartbeat) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  uint64_t& isWatched = *call.correlationData;
  if (call.callbackSite == CUPTI_API_EXIT) {
    const CUresult result = *static_cast<const CUresult*>(call.functionReturnValue);
    if (isWatched == id && isWatchingCall()) {
      endWatchedCall(result);
    } else if (result == CUDA_SUCCESS && !OwnCalls::areUnderWay() &&
               std::ranges::count(kLoads, id) != 0) {
      guarded([&] { afterLoad(id, call.functionParams); });
    } else if (libraryCall == nullptr && isLaunch(id)) {
      afterLaunchOutsideLibraries();
    }
    return;
  }
  isWatched = 0;
  if (OwnCalls::areUnderWay()) return;
  // It may be switched off before this call has ended.
  if (libraryCall == nullptr && !subscription->hearsLaunches && isLaunch(id)) return;
  const auto found = subscription->handlings.find(id);
  core::Sanitizer* running = found != subscription->handlings.end() ? guarded(sanitizer) : nullptr;
  if (running == nullptr) return;
  isWatched = id;
  beginWatchedCall(*running, found->second, call.functionParams, libraryCall);
}

void setLibraryCall(const abi::CallSite* site) {
  const bool isInside = site != nullptr;
  if ((std::exchange(libraryCall, site) != nullptr) == isInside) return;
  const std::lock_guard lock(subscription->mutex);
  subscription->threadsInLibraries += isInside ? 1 : -1;
  if (!isInside || subscription->hearsLaunches) return;
  if (subscription->launchesLeft == 0) {
    if (!isAttached()) return;
    for (const Row& row : kLaunches) enable(row.id);
  }
  subscription->launchesLeft = kLaunchesAfterLibraries;
}

}  // namespace

void beginLibraryCall(const abi::CallSite& site) {
  if (subscription != nullptr) setLibraryCall(&site);
}

void endLibraryCall(const abi::CallSite& site) {
  if (libraryCall == &site) setLibraryCall(nullptr);
}

void startObserving(Entry entry) {
  // Under `cudamem run` this is our own stand-in, which hears of everything.
  if (std::getenv(abi::kDriverVariable) != nullptr) dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (isRewriting()) return;
  std::string problem;
  const cuda::Driver* driver = cuda::loadDriver(problem);
  if (driver == nullptr) return;
  const bool isInjected = entry == Entry::Injected;
  const std::optional<Cupti> cupti = isInjected || !isCuptiSpokenFor() ? loadCupti() : std::nullopt;
  const bool isFirst = isInjected || !cuda::isCudaInitialised();
  CUpti_SubscriberHandle handle = nullptr;
  if (!cupti || cupti->subscribe(&handle, onCallback, nullptr) != CUPTI_SUCCESS) {
    if (isInjected)
      core::warn("CUPTI is missing or in use, so kernels that other code launches run unchecked");
    core::info(
        "without CUPTI, other code's allocations are learned from the driver as they are met");
    return;
  }
  subscription = new Subscription{driver, *cupti, handle};
  for (const std::span<const Row> rows : {std::span<const Row>(kAlways), {kLaunches}, {kWaits}}) {
    for (const Row& row : rows) subscription->handlings[row.id] = handlingOf(row.symbol);
  }
  setObservation(isFirst ? core::Observation::FromTheStart : core::Observation::FromNowOn,
                 {isAttached, followWaits});
  enable(kHeartbeat);
  for (const CUpti_CallbackId id : kLoads) enable(id);
  for (const Row& row : kAlways) enable(row.id);
  if (isInjected) enableOnce(subscription->hearsLaunches, kLaunches);
}

}  // namespace cudamem::intercept

// The driver calls this from cuInit if CUDA_INJECTION64_PATH names the library.
extern "C" __attribute__((visibility("default"))) int
InitializeInjection() {  // NOLINT(readability-identifier-naming)
  using namespace cudamem::intercept;
  guarded([] { wantChecks([] { startObserving(Entry::Injected); }); });
  return 1;
}
