#include "cuda/observer.h"

#include <cupti.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <string_view>

#include "core/align.h"
#include "core/diagnostics.h"
#include "cuda/arguments.h"
#include "cuda/cupti_library.h"
#include "cuda/driver.h"
#include "cuda/gpu_backend.h"

namespace cudamem::cuda {
namespace {

using core::MemoryKind;

constexpr size_t kRoomBytes = 64 * core::kMiB;
constexpr uint64_t kWorthFreeingBytes = 2 * core::kMiB;

// One callback, before or after the call.
struct Event {
  core::Sanitizer& sanitizer;
  const CUpti_CallbackData& data;
  core::HostCall call;

  [[nodiscard]] bool isBefore() const { return data.callbackSite == CUPTI_API_ENTER; }
  [[nodiscard]] bool succeeded() const {
    return !isBefore() && *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
  }
  // A function's per-thread twin has parameters of the same layout.
  template <class Params>
  [[nodiscard]] const Params& params() const {
    return *static_cast<const Params*>(data.functionParams);
  }
  [[nodiscard]] core::StreamHandle stream(CUstream handle) const {
    if (handle != nullptr) return toAddress(handle);
    return std::string_view(data.functionName).ends_with("_ptsz") ? core::kPerThreadStream
                                                                  : core::kLegacyStream;
  }
  [[nodiscard]] core::StreamInfo describe(CUstream handle) const {
    return sanitizer.process.backend.describeStream(stream(handle));
  }
  void add(MemoryKind kind, uint64_t base, uint64_t sizeBytes) const {
    sanitizer.allocator.add(call, kind, {base, base + sizeBytes});
  }
};

enum class Group : uint8_t { Always, Waits, Launches };
void enable(Group group);

const Driver& driver() {
  static const Driver& loaded = []() -> const Driver& {
    std::string problem;
    return *loadDriver(problem);
  }();
  return loaded;
}

// Other code's allocation cannot be tried again, so the quarantine goes if it might be in the way.
void makeRoom(const Event& event, uint64_t sizeBytes) {
  core::Sanitizer& sanitizer = event.sanitizer;
  // Asking what is free takes longer than a small allocation does.
  if (!event.isBefore() || sizeBytes < core::kMiB) return;
  const auto context = sanitizer.contexts.find(sanitizer.process.backend.currentContext());
  if (context == nullptr ||
      context->quarantine().heldBytes() + context->streamQuarantine().heldBytes() <
          kWorthFreeingBytes)
    return;
  size_t freeBytes = 0;
  size_t totalBytes = 0;
  if (driver().cuMemGetInfo(&freeBytes, &totalBytes) == CUDA_SUCCESS &&
      freeBytes - std::min(freeBytes, kRoomBytes) < sizeBytes) {
    sanitizer.allocator.emptyQuarantines();
  }
}

void onCreate(const Event& event) { makeRoom(event, event.params<cuMemCreate_params>().size); }

// The allocators' parameters all begin as cuMemAlloc's do.
template <MemoryKind Kind>
void onAllocate(const Event& event) {
  const auto& params = event.params<cuMemAlloc_v2_params>();
  if (Kind == MemoryKind::Device) makeRoom(event, params.bytesize);
  if (event.succeeded()) event.add(Kind, *params.dptr, params.bytesize);
}

void onAllocatePitched(const Event& event) {
  const auto& params = event.params<cuMemAllocPitch_v2_params>();
  makeRoom(event, params.WidthInBytes * params.Height);
  if (event.succeeded())
    event.add(MemoryKind::Device, *params.dptr, *params.pPitch * params.Height);
}

template <class Params>
void onAllocateInStream(const Event& event) {
  const auto& params = event.params<Params>();
  makeRoom(event, params.bytesize);
  if (!event.succeeded()) return;
  const bool isCaptured = event.describe(params.hStream).captureId != 0;
  event.add(isCaptured ? MemoryKind::Graph : MemoryKind::StreamOrdered, *params.dptr,
            params.bytesize);
}

void onRegister(const Event& event) {
  const auto& params = event.params<cuMemHostRegister_v2_params>();
  if (event.succeeded())
    event.sanitizer.allocator.addRegistration(event.call, toAddress(params.p), params.bytesize);
}

// Before the call, since another thread may be given the address as soon as it is free.
void onFree(const Event& event) {
  const uint64_t address = event.params<cuMemFree_v2_params>().dptr;
  if (event.isBefore()) {
    event.sanitizer.allocator.remove(event.call, address);
  } else if (!event.succeeded()) {
    event.sanitizer.process.memory.confirm(address);
  }
}

void onFreeInStream(const Event& event) {
  if (event.describe(event.params<cuMemFreeAsync_params>().hStream).captureId == 0) onFree(event);
}

void onImportFromPool(const Event& event) {
  if (!event.succeeded()) return;
  event.sanitizer.allocator.addImported(event.call, MemoryKind::StreamOrdered,
                                        *event.params<cuMemPoolImportPointer_params>().ptr_out);
}

void onCreatePool(const Event& event) {
  const auto& params = event.params<cuMemPoolCreate_params>();
  if (event.succeeded())
    event.sanitizer.allocator.poolCreated(*params.pool, params.poolProps->maxSize);
}

void onDestroyPool(const Event& event) {
  if (event.isBefore())
    event.sanitizer.allocator.poolDestroyed(event.params<cuMemPoolDestroy_params>().pool);
}

void onMap(const Event& event) {
  const auto& params = event.params<cuMemMap_params>();
  if (event.succeeded()) event.add(MemoryKind::Mapping, params.ptr, params.size);
}

void onUnmap(const Event& event) {
  const auto& params = event.params<cuMemUnmap_params>();
  if (event.succeeded()) event.sanitizer.allocator.unmap({params.ptr, params.ptr + params.size});
}

void onExport(const Event& event) {
  event.sanitizer.allocator.markExported(event.params<cuIpcGetMemHandle_params>().dptr);
}

// These three take the stream first.
void onBeginCapture(const Event& event) {
  core::Captures& captures = event.sanitizer.process.captures;
  if (event.isBefore()) {
    captures.beforeBegin();
  } else {
    captures.afterBegin(event.describe(event.params<cuStreamEndCapture_params>().hStream));
  }
}

void onEndCapture(const Event& event) {
  core::StreamInfo stream = event.describe(event.params<cuStreamEndCapture_params>().hStream);
  if (event.isBefore()) {
    *event.data.correlationData = stream.captureId;
  } else if (stream.captureId == 0) {
    stream.captureId = *event.data.correlationData;
    event.sanitizer.process.captures.end(stream);
  }
}

void onDestroyStream(const Event& event) {
  CUstream stream = event.params<cuStreamDestroy_v2_params>().hStream;
  if (event.isBefore() && stream != nullptr) event.sanitizer.beforeStreamEnds(event.stream(stream));
}

// All the forms of each begin with the same two parameters.
void onInstantiate(const Event& event) {
  const auto& params = event.params<cuGraphInstantiateWithFlags_params>();
  if (event.succeeded())
    event.sanitizer.process.graphMemory.define(*params.phGraphExec, params.hGraph);
}

void onUpdateGraph(const Event& event) {
  const auto& params = event.params<cuGraphExecUpdate_v2_params>();
  if (event.succeeded())
    event.sanitizer.process.graphMemory.define(params.hGraphExec, params.hGraph);
}

void afterLaunch(const Event& event, CUstream stream) {
  if (!event.succeeded()) return;
  const core::StreamInfo info = event.describe(stream);
  if (const auto context = event.sanitizer.contexts.find(info.context)) {
    event.sanitizer.waiter.afterLaunch(*context, info);
  }
}

void onLaunchGraph(const Event& event) {
  const auto& params = event.params<cuGraphLaunch_params>();
  if (event.isBefore())
    event.sanitizer.launcher.expectGraph(params.hGraph, event.stream(params.hStream));
  afterLaunch(event, params.hStream);
}

template <class Params>
void onLaunch(const Event& event) {
  const auto& params = event.params<Params>();
  core::LaunchRequest request{.kernel = params.f, .params = params.kernelParams};
  CUstream stream = nullptr;
  if constexpr (requires { params.config; }) {
    if (params.config == nullptr) return;
    request.shape = shapeOf(*params.config);
    stream = params.config->hStream;
  } else {
    request.shape = shapeOf(params);
    stream = params.hStream;
  }
  if constexpr (requires { params.extra; }) request.packedParams = packedParamsIn(params.extra);
  request.stream = event.stream(stream);
  if (event.isBefore()) event.sanitizer.launcher.expectLaunch(request);
  afterLaunch(event, stream);
}

// Hearing of every launch slows each one, so it starts only when there may be a kernel of ours.
void onLoadModule(const Event& event) {
  size_t sizeBytes = 0;
  if (event.succeeded() &&
      driver().cuModuleGetGlobal(nullptr, &sizeBytes, *event.params<cuModuleLoad_params>().module,
                                 abi::kStateSymbol) == CUDA_SUCCESS) {
    enable(Group::Launches);
  }
}

void onLoadLibraryFile(const Event& /*event*/) { enable(Group::Launches); }

void onUnload(const Event& event) {
  if (event.isBefore()) event.sanitizer.forgetImage(event.params<cuModuleUnload_params>().hmod);
}

template <class Params>
void onEndContext(const Event& event) {
  core::Sanitizer& sanitizer = event.sanitizer;
  if (sanitizer.process.isExiting) return;
  const auto& params = event.params<Params>();
  if (!event.isBefore()) {
    sanitizer.contexts.sweep();
  } else if constexpr (requires { params.ctx; }) {
    sanitizer.beforeContextEnds(sanitizer.process.backend.contextNamed(params.ctx));
  } else {
    sanitizer.beforeDeviceIsReset(params.dev);
  }
}

void onWait(const Event& event) {
  if (!event.isBefore()) event.sanitizer.process.order.assumeOrdered();
}

// Where the event was recorded before no longer says what a wait for it orders.
void onRecordEvent(const Event& event) {
  event.sanitizer.process.order.forgetEvent(event.params<cuEventRecord_params>().hEvent);
}

void onRecordContextEvent(const Event& event) {
  event.sanitizer.process.order.forgetEvent(event.params<cuCtxRecordEvent_params>().hEvent);
}

template <class Params>
void onWaitForSignal(const Event& event) {
  if (!event.succeeded()) return;
  const auto& params = event.params<Params>();
  if constexpr (requires { params.stream; }) {
    event.sanitizer.process.order.waitForSignal(event.describe(params.stream));
  } else {
    event.sanitizer.process.order.waitForSignal(event.describe(params.hStream));
  }
}

struct Row {
  CUpti_CallbackId id;
  const char* name;
  void (*handle)(const Event&);
  Group group = Group::Always;
};

#define ROW(name, suffix, ...) \
  Row { CUPTI_DRIVER_TRACE_CBID_##name##suffix, #name, __VA_ARGS__ }
#define STREAM_ROWS(name, suffix, ...)                                   \
  Row{CUPTI_DRIVER_TRACE_CBID_##name##suffix, #name, __VA_ARGS__}, Row { \
    CUPTI_DRIVER_TRACE_CBID_##name##suffix##_ptsz, #name, __VA_ARGS__    \
  }

constexpr Row kRows[] = {
    ROW(cuMemAlloc, _v2, onAllocate<MemoryKind::Device>),
    ROW(cuMemAllocManaged, , onAllocate<MemoryKind::Managed>),
    ROW(cuMemAllocHost, _v2, onAllocate<MemoryKind::Pinned>),
    ROW(cuMemHostAlloc, , onAllocate<MemoryKind::Pinned>),
    ROW(cuMemAllocPitch, _v2, onAllocatePitched),
    STREAM_ROWS(cuMemAllocAsync, , onAllocateInStream<cuMemAllocAsync_params>),
    STREAM_ROWS(cuMemAllocFromPoolAsync, , onAllocateInStream<cuMemAllocFromPoolAsync_params>),
    ROW(cuMemHostRegister, _v2, onRegister),
    ROW(cuMemFree, _v2, onFree),
    ROW(cuMemFreeHost, , onFree),
    STREAM_ROWS(cuMemFreeAsync, , onFreeInStream),
    ROW(cuMemHostUnregister, , onFree),
    ROW(cuIpcCloseMemHandle, , onFree),
    ROW(cuIpcGetMemHandle, , onExport),
    ROW(cuMemPoolCreate, , onCreatePool),
    ROW(cuMemPoolDestroy, , onDestroyPool),
    ROW(cuMemPoolImportPointer, , onImportFromPool),
    ROW(cuMemCreate, , onCreate),
    ROW(cuMemMap, , onMap),
    ROW(cuMemUnmap, , onUnmap),

    STREAM_ROWS(cuStreamBeginCapture, _v2, onBeginCapture),
    STREAM_ROWS(cuStreamBeginCaptureToGraph, , onBeginCapture),
    STREAM_ROWS(cuStreamEndCapture, , onEndCapture),
    ROW(cuStreamDestroy, _v2, onDestroyStream),
    ROW(cuGraphInstantiate, , onInstantiate),
    ROW(cuGraphInstantiate, _v2, onInstantiate),
    ROW(cuGraphInstantiateWithFlags, , onInstantiate),
    STREAM_ROWS(cuGraphInstantiateWithParams, , onInstantiate),
    ROW(cuGraphExecUpdate, , onUpdateGraph),
    ROW(cuGraphExecUpdate, _v2, onUpdateGraph),
    STREAM_ROWS(cuGraphLaunch, , onLaunchGraph),

    ROW(cuModuleLoad, , onLoadModule),
    ROW(cuModuleLoadData, , onLoadModule),
    ROW(cuModuleLoadDataEx, , onLoadModule),
    ROW(cuModuleLoadFatBinary, , onLoadModule),
    ROW(cuLibraryLoadFromFile, , onLoadLibraryFile),
    ROW(cuModuleUnload, , onUnload),
    ROW(cuLibraryUnload, , onUnload),
    ROW(cuCtxDestroy, _v2, onEndContext<cuCtxDestroy_v2_params>),
    ROW(cuDevicePrimaryCtxReset, , onEndContext<cuDevicePrimaryCtxReset_v2_params>),
    ROW(cuDevicePrimaryCtxReset, _v2, onEndContext<cuDevicePrimaryCtxReset_v2_params>),

    STREAM_ROWS(cuLaunchKernel, , onLaunch<cuLaunchKernel_params>, Group::Launches),
    STREAM_ROWS(cuLaunchKernelEx, , onLaunch<cuLaunchKernelEx_params>, Group::Launches),
    STREAM_ROWS(cuLaunchCooperativeKernel, , onLaunch<cuLaunchCooperativeKernel_params>,
                Group::Launches),

    STREAM_ROWS(cuStreamWaitEvent, , onWait, Group::Waits),
    STREAM_ROWS(cuStreamSynchronize, , onWait, Group::Waits),
    STREAM_ROWS(cuStreamQuery, , onWait, Group::Waits),
    STREAM_ROWS(cuMemcpyDtoHAsync, _v2, onWait, Group::Waits),
    ROW(cuMemcpyDtoH, _v2, onWait, Group::Waits),
    STREAM_ROWS(cuMemcpyAsync, , onWait, Group::Waits),
    ROW(cuMemcpy, , onWait, Group::Waits),
    ROW(cuCtxWaitEvent, , onWait, Group::Waits),
    ROW(cuGreenCtxWaitEvent, , onWait, Group::Waits),
    STREAM_ROWS(cuEventRecord, , onRecordEvent, Group::Waits),
    STREAM_ROWS(cuEventRecordWithFlags, , onRecordEvent, Group::Waits),
    ROW(cuCtxRecordEvent, , onRecordContextEvent, Group::Waits),
    ROW(cuGreenCtxRecordEvent, , onRecordContextEvent, Group::Waits),
    STREAM_ROWS(cuStreamWaitValue32, _v2, onWaitForSignal<cuStreamWaitValue32_v2_params>,
                Group::Waits),
    STREAM_ROWS(cuStreamWaitValue64, _v2, onWaitForSignal<cuStreamWaitValue64_v2_params>,
                Group::Waits),
    STREAM_ROWS(cuStreamBatchMemOp, _v2, onWaitForSignal<cuStreamBatchMemOp_v2_params>,
                Group::Waits),
    STREAM_ROWS(cuWaitExternalSemaphoresAsync, ,
                onWaitForSignal<cuWaitExternalSemaphoresAsync_params>, Group::Waits),
    STREAM_ROWS(cuLaunchHostFunc, , onWaitForSignal<cuLaunchHostFunc_params>, Group::Waits),
    STREAM_ROWS(cuStreamAddCallback, , onWaitForSignal<cuStreamAddCallback_params>, Group::Waits),
    ROW(cuEventSynchronize, , onWait, Group::Waits),
    ROW(cuEventQuery, , onWait, Group::Waits),
    ROW(cuCtxSynchronize, , onWait, Group::Waits),
    ROW(cuCtxSynchronize, _v2, onWait, Group::Waits),
};

#undef ROW
#undef STREAM_ROWS

struct Subscription {
  Cupti cupti{};
  CUpti_SubscriberHandle handle = nullptr;
  SanitizerSource source = nullptr;
  core::Observation observation = core::Observation::None;
  std::atomic<unsigned> enabledGroups = 0;
};
constinit Subscription subscription;
constinit thread_local unsigned ownCallDepth = 0;
constinit thread_local bool isInCallback = false;
// We call this function to learn whether we still hear of calls.
constexpr CUpti_CallbackId kHeartbeat = CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion;
constinit thread_local bool heardHeartbeat = false;

bool isEnabled(Group group) {
  return (subscription.enabledGroups.load(std::memory_order_relaxed) >>
              static_cast<unsigned>(group) &
          1) != 0;
}

void enable(Group group) {
  if (isEnabled(group)) return;
  for (const Row& row : kRows) {
    if (row.group != group) continue;
    subscription.cupti.enableCallback(1, subscription.handle, CUPTI_CB_DOMAIN_DRIVER_API, row.id);
  }
  subscription.enabledGroups |= 1U << static_cast<unsigned>(group);
}

void onCallback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
  heardHeartbeat |= id == kHeartbeat;
  if (ownCallDepth != 0 || domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const Row* row = std::ranges::find(kRows, id, &Row::id);
  if (row == std::end(kRows)) return;
  const OwnCalls own;
  isInCallback = true;
  try {
    if (core::Sanitizer* sanitizer = subscription.source()) {
      row->handle({*sanitizer,
                   *static_cast<const CUpti_CallbackData*>(data),
                   {row->name, core::Api::Driver}});
    }
  } catch (const std::exception& error) {
    core::internalError(error.what());
  }
  isInCallback = false;
}

}  // namespace

OwnCalls::OwnCalls() { ++ownCallDepth; }
OwnCalls::~OwnCalls() { --ownCallDepth; }

void startObserving(SanitizerSource source, Entry entry) {
  std::string problem;
  if (loadDriver(problem) == nullptr || subscription.source != nullptr) return;
  const bool isInjected = entry == Entry::Injected;
  const std::optional<Cupti> cupti = isInjected || !isCuptiSpokenFor() ? loadCupti() : std::nullopt;
  const bool isFirst = isInjected || !isCudaInitialised();
  if (!cupti || cupti->subscribe(&subscription.handle, onCallback, nullptr) != CUPTI_SUCCESS) {
    if (isInjected)
      core::warn("CUPTI is missing or in use, so kernels that other code launches run unchecked");
    core::info(
        "without CUPTI, other code's allocations are learned from the driver as they are met");
    return;
  }
  subscription.cupti = *cupti;
  subscription.source = source;
  subscription.observation =
      isFirst ? core::Observation::FromTheStart : core::Observation::FromNowOn;
  cupti->enableCallback(1, subscription.handle, CUPTI_CB_DOMAIN_DRIVER_API, kHeartbeat);
  enable(Group::Always);
  if (isInjected) enable(Group::Launches);
}

core::Observation observation() { return subscription.observation; }

bool isStillObserving() {
  if (isInCallback) return true;
  heardHeartbeat = false;
  int version = 0;
  driver().cuDriverGetVersion(&version);
  return heardHeartbeat;
}

void observeWaits(core::StreamOrder& order) {
  if (subscription.source == nullptr || isEnabled(Group::Waits) || !isStillObserving()) return;
  enable(Group::Waits);
  order.assumeOrdered();
}

}  // namespace cudamem::cuda
