// The fake driver's devices, contexts, streams and launches.

#include <cupti_driver_cbid.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "abi/image.h"
#include "fake_driver.h"

namespace cudamem::fake {
namespace {

thread_local auto& contextStack = *new std::vector<CUcontext>;  // Exit handlers need it.
unsigned long long lastId = 0;

template <class... Parts>
std::vector<std::byte> bytesOf(std::string_view tail, const Parts&... parts) {
  std::vector<std::byte> bytes;
  for (const std::span<const std::byte> part :
       {std::span<const std::byte>(std::as_bytes(std::span(&parts, 1)))...,
        std::as_bytes(std::span(tail))}) {
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return bytes;
}

void load(CUmod_st& module) {
  for (const auto& [name, registers] :
       {std::pair("fill", 32), {"fill__cudamem_plain_ab", 16}, {"fill__cudamem_full_ab", 40}}) {
    module.functions[name] = {
        name,
        &module,
        {{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024}, {CU_FUNC_ATTRIBUTE_NUM_REGS, registers}}};
  }
  const std::string_view json =
      R"({"strings": ["/src/demo.cu", "fill"], "frames": [[0, 1, 17, 12, 0]],
      "kernels": [{"id": 7, "name": 1}], "sites": [{"frames": [0], "access": 1, "size": 4}]})";
  module.globals = {
      {"fill__cudamem_info",
       bytesOf("",
               abi::KernelInfo{.version = abi::kVersion,
                               .flags = abi::kHasPlain | abi::kHasFull | abi::kFullReadsTable,
                               .moduleId = 0xab,
                               .kernelId = 7,
                               .paramCount = 1,
                               .rootCount = 1},
               abi::ParamInfo{0, 8}, abi::RootInfo{.flags = abi::kRootWritten})},
      {"__cudamem_module_ab",
       bytesOf(json, abi::ModuleInfo{abi::kVersion, 0, 0, static_cast<uint32_t>(json.size())})},
      {abi::kStateSymbol, bytesOf("", uint64_t{0})}};
}

CUcontext current() { return contextStack.empty() ? nullptr : contextStack.back(); }

// See "Prohibited and Unhandled Operations" in the programming guide.
CUresult waitFor(CUstream_st& stream, bool blocks) {
  if (stream.capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    stream.capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  if (!blocks)
    return stream.isBusy || state().areAllQueuesBlocked ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
  state().blockedWaits += state().areAllQueuesBlocked ? 1 : 0;
  stream.isBusy = false;
  return CUDA_SUCCESS;
}

CUresult waitForContext(CUcontext context, bool blocks) {
  const std::lock_guard lock(state().mutex);
  CUresult result = CUDA_SUCCESS;
  for (CUstream_st& stream : state().streams) {
    if (stream.context != context && stream.context->owner != context) continue;
    if (waitFor(stream, blocks) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
      result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return result;
}

}  // namespace

State& state() {
  static State& instance = *new State;
  return instance;
}

CUcontext newContext(CUdevice device) {
  const std::lock_guard lock(state().mutex);
  CUctx_st& context = state().contexts.emplace_back();
  context.id = ++lastId;
  context.device = device;
  context.legacy = {&context, ++lastId, CU_STREAM_DEFAULT};
  load(context.module);
  return &context;
}

CUcontext newGreenContext(CUcontext primary) {
  CUcontext green = newContext(primary->device);
  green->owner = primary;
  return green;
}

CUstream_st& streamOf(CUstream handle) {
  return handle == nullptr || handle == CU_STREAM_LEGACY ? current()->legacy : *handle;
}

void announce(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (state().enabledCallbacks.contains(id))
    state().subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

}  // namespace cudamem::fake

using namespace cudamem::fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) {
  announce(CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion, {});
  return answer(version, CUDA_VERSION);
}
CUresult cuGetErrorName(CUresult, const char** text) { return answer(text, "CUDA_ERROR"); }
CUresult cuGetErrorString(CUresult, const char** text) { return answer(text, "refused"); }
CUresult cuDeviceGetCount(int* count) {
  return state().contexts.empty() ? CUDA_ERROR_NOT_INITIALIZED : answer(count, 2);
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return answer(bytes, size_t{8} << 30); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return answer(value, attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS ? 0
                       : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 4
                                                                               : 1024);
}

// Of versions, it knows only the newest.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  Dl_info self{};
  dladdr(&lastId, &self);
  void* library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(library, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(library, name);
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
  return cuCtxPushCurrent(*context = newContext(device));
}
CUresult cuCtxGetCurrent(CUcontext* context) { return answer(context, current()); }
CUresult cuCtxGetDevice(CUdevice* device) { return answer(device, current()->device); }
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  if (context == nullptr) context = current();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return context->isDestroyed ? CUDA_ERROR_CONTEXT_IS_DESTROYED : answer(id, context->id);
}
CUresult cuCtxPushCurrent(CUcontext context) {
  contextStack.push_back(context);
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  answer(context, current());
  contextStack.pop_back();
  return CUDA_SUCCESS;
}
CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  return answer(context, reinterpret_cast<CUcontext>(green));
}
CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return answer(value, current()->owner->limits[limit]);
}
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return answer(&current()->owner->limits[limit], value);
}
CUresult cuCtxSynchronize_v2(CUcontext context) { return waitForContext(context, true); }
CUresult cuCtxSynchronize() { return waitForContext(current(), true); }
CUresult cuCtxRecordEvent(CUcontext context, CUevent) { return waitForContext(context, false); }
CUresult cuCtxDestroy(CUcontext context) {
  context->isDestroyed = true;
  std::erase_if(state().allocations,
                [&](const auto& entry) { return entry.second.context == context; });
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return cuCtxDestroy(&*std::ranges::find(state().contexts, device, &CUctx_st::device));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const std::lock_guard lock(state().mutex);
  return answer(stream, &state().streams.emplace_back(CUstream_st{current(), ++lastId, flags}));
}
CUresult cuStreamDestroy(CUstream stream) {
  return answer(&stream->capture, CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return answer(id, streamOf(stream).id);
}
CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return answer(flags, streamOf(stream).flags);
}
CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  CUcontext own = streamOf(stream).context;
  answer(green, reinterpret_cast<CUgreenCtx>(own != own->owner ? own : nullptr));
  return answer(context, own->owner);
}
CUresult cuStreamQuery(CUstream stream) { return waitFor(streamOf(stream), false); }
CUresult cuStreamSynchronize(CUstream stream) { return waitFor(streamOf(stream), true); }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return answer(&stream->capture, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph*) {
  const bool isValid = std::exchange(stream->capture, CU_STREAM_CAPTURE_STATUS_NONE) ==
                       CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return isValid ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return answer(status, streamOf(stream).capture);
}
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph*, const CUgraphNode**, const CUgraphEdgeData**, size_t*) {
  answer(id, streamOf(stream).id);
  return cuStreamIsCapturing(stream, status);
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* event, unsigned) {
  return answer(event, reinterpret_cast<CUevent>(&lastId));
}
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent) {
  return state().areAllQueuesBlocked ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction) { return CUDA_SUCCESS; }
CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  return answer(module, function->module);
}
CUresult cuFuncGetName(const char** name, CUfunction function) {
  return answer(name, function->name.c_str());
}
CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t* offsetBytes, size_t* sizeBytes) {
  answer(offsetBytes, 0);
  return index == 0 ? answer(sizeBytes, sizeof(void*)) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return answer(value, function->attributes[attribute]);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return answer(&function->attributes[attribute], value);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t) {
  return answer(blocks, 65536 / (threads * function->attributes[CU_FUNC_ATTRIBUTE_NUM_REGS]));
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned, unsigned, unsigned blockX,
                        unsigned, unsigned, unsigned, CUstream handle, void** params, void**) {
  CUstream_st& stream = streamOf(handle);
  if (function->module->origin == CUmod_st::Origin::BuiltIn &&
      function->module != &stream.context->owner->module)
    return CUDA_ERROR_INVALID_HANDLE;
  if (gridX == 0 || blockX > 1024) return CUDA_ERROR_INVALID_VALUE;
  const std::lock_guard lock(state().mutex);
  noteRun(function, params);
  Launch& launch = state().launches.emplace_back(Launch{function->name, stream.context});
  if (function->name.find("_full_") != std::string::npos) {
    const auto* words = static_cast<const uint64_t*>(params[1]);
    launch.extra.assign(words, words + 4);
  }
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
