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
    core::Process& process = sanitizer.process;
    return process.describeStream(process.backend.currentContext(), stream(handle));
  }
  void add(MemoryKind kind, uint64_t base, uint64_t sizeBytes, uint64_t graph = 0) const {
    sanitizer.allocator.add(call, kind, {base, base + sizeBytes}, graph);
  }
};

enum class Group : uint8_t { Always, Waits, Launches };
void enable(Group group);

const Driver& driver() {
  std::string problem;
  return *loadDriver(problem);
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
  const uint64_t capture = event.describe(params.hStream).captureId;
  event.add(capture != 0 ? MemoryKind::Graph : MemoryKind::StreamOrdered, *params.dptr,
            params.bytesize, capture);
}

void onRegister(const Event& event) {
  const auto& params = event.params<cuMemHostRegister_v2_params>();
  if (event.succeeded())
    event.sanitizer.allocator.addRegistration(event.call, toAddress(params.p), params.bytesize);
}

// Before the call, since another thread may be given the address as soon as it is free.
void onFree(const Event& event) {
  if (event.isBefore())
    event.sanitizer.allocator.remove(event.call, event.params<cuMemFree_v2_params>().dptr);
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

void onBeginCapture(const Event& event) {
  if (event.isBefore()) {
    ++event.sanitizer.process.openCaptures;
  } else if (!event.succeeded()) {
    event.sanitizer.process.captureEnded();
  }
}

void onEndCapture(const Event& event) {
  const bool isCaptured =
      event.describe(event.params<cuStreamEndCapture_params>().hStream).captureId != 0;
  if (event.isBefore()) {
    *event.data.correlationData = isCaptured ? 1 : 0;
  } else if (*event.data.correlationData != 0 && !isCaptured) {
    event.sanitizer.process.captureEnded();
  }
}

void afterLaunch(const Event& event, CUstream stream) {
  core::Context* context = event.succeeded() ? event.sanitizer.contexts.current() : nullptr;
  if (context != nullptr) event.sanitizer.waiter.afterLaunch(*context, event.describe(stream));
}

void onLaunchGraph(const Event& event) {
  // Without a context of ours, it cannot hold a kernel that is ready to check.
  if (event.sanitizer.contexts.find(event.sanitizer.process.backend.currentContext()) == nullptr)
    return;
  CUstream stream = event.params<cuGraphLaunch_params>().hStream;
  if (event.isBefore()) event.sanitizer.launcher.expectGraph(event.stream(stream));
  afterLaunch(event, stream);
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

void onEndContext(const Event& event) {
  if (event.sanitizer.process.isExiting) return;
  if (event.isBefore()) {
    event.sanitizer.waiter.drain();
  } else {
    event.sanitizer.contexts.sweep();
  }
}

void onWait(const Event& event) {
  if (!event.isBefore()) event.sanitizer.process.order.assumeOrdered();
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
    STREAM_ROWS(cuMemFreeAsync, , onFree),
    ROW(cuMemHostUnregister, , onFree),
    ROW(cuIpcCloseMemHandle, , onFree),
    ROW(cuIpcGetMemHandle, , onExport),
    ROW(cuMemCreate, , onCreate),
    ROW(cuMemMap, , onMap),
    ROW(cuMemUnmap, , onUnmap),

    STREAM_ROWS(cuStreamBeginCapture, _v2, onBeginCapture),
    STREAM_ROWS(cuStreamBeginCaptureToGraph, , onBeginCapture),
    STREAM_ROWS(cuStreamEndCapture, , onEndCapture),
    STREAM_ROWS(cuGraphLaunch, , onLaunchGraph),

    ROW(cuModuleLoad, , onLoadModule),
    ROW(cuModuleLoadData, , onLoadModule),
    ROW(cuModuleLoadDataEx, , onLoadModule),
    ROW(cuModuleLoadFatBinary, , onLoadModule),
    ROW(cuLibraryLoadFromFile, , onLoadLibraryFile),
    ROW(cuModuleUnload, , onUnload),
    ROW(cuLibraryUnload, , onUnload),
    ROW(cuCtxDestroy, _v2, onEndContext),
    ROW(cuDevicePrimaryCtxReset, , onEndContext),
    ROW(cuDevicePrimaryCtxReset, _v2, onEndContext),

    STREAM_ROWS(cuLaunchKernel, , onLaunch<cuLaunchKernel_params>, Group::Launches),
    STREAM_ROWS(cuLaunchKernelEx, , onLaunch<cuLaunchKernelEx_params>, Group::Launches),
    STREAM_ROWS(cuLaunchCooperativeKernel, , onLaunch<cuLaunchCooperativeKernel_params>,
                Group::Launches),

    STREAM_ROWS(cuStreamWaitEvent, , onWait, Group::Waits),
    STREAM_ROWS(cuStreamSynchronize, , onWait, Group::Waits),
    STREAM_ROWS(cuStreamQuery, , onWait, Group::Waits),
    STREAM_ROWS(cuMemcpyDtoHAsync, _v2, onWait, Group::Waits),
    ROW(cuMemcpyDtoH, _v2, onWait, Group::Waits),
    ROW(cuStreamDestroy, _v2, onWait, Group::Waits),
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
  if (ownCallDepth != 0 || domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const Row* row = std::ranges::find(kRows, id, &Row::id);
  if (row == std::end(kRows)) return;
  const OwnCalls own;
  try {
    if (core::Sanitizer* sanitizer = subscription.source()) {
      row->handle({*sanitizer,
                   *static_cast<const CUpti_CallbackData*>(data),
                   {row->name, core::Api::Driver}});
    }
  } catch (const std::exception& error) {
    core::internalError(error.what());
  }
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
  enable(Group::Always);
  if (isInjected) enable(Group::Launches);
}

core::Observation observation() { return subscription.observation; }

void observeWaits(core::StreamOrder& order) {
  if (subscription.source == nullptr || isEnabled(Group::Waits)) return;
  enable(Group::Waits);
  order.assumeOrdered();
}

}  // namespace cudamem::cuda
