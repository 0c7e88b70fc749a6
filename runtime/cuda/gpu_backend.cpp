#include "cuda/gpu_backend.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "cuda/arguments.h"
#include "cuda/context_ids.h"
#include "cuda/driver.h"
#include "cuda/gpu_device.h"
#include "cuda/graph_nodes.h"
#include "cuda/reserved_addresses.h"
#include "support/align.h"

namespace cudamem::cuda {
namespace {

using core::MemoryKind;
using core::Status;

// A longer run of mappings is taken to reach the edge of its reservation.
constexpr int kMaxRunSteps = 16;

// The caller's copy of cudart, laid out as abi::HostModule::cudart is.
struct Cudart {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CUDAMEM_DECLARE(name) decltype(&::name) name;
  CUDAMEM_CUDART_HELPERS(CUDAMEM_DECLARE)
#undef CUDAMEM_DECLARE
};

const Cudart* cudartOf(const abi::HostModule* caller) {
  const auto* cudart =
      caller != nullptr ? reinterpret_cast<const Cudart*>(caller->cudart) : nullptr;
  return cudart != nullptr && cudart->cudaGetLastError != nullptr ? cudart : nullptr;
}

// The driver's handles come from the heap; a stub is code in some loaded object.
bool isHostStub(const void* handle) {
  Dl_info info;
  return dladdr(handle, &info) != 0;
}

struct Attributes {
  unsigned type = 0;  // Zero for an address that the driver does not know.
  unsigned isManaged = 0;
  CUdeviceptr base = 0;
  size_t sizeBytes = 0;
  unsigned long long bufferId = 0;
  CUcontext context = nullptr;
  CUmemoryPool pool = nullptr;
  CUdeviceptr mappingBase = 0;
  size_t mappingBytes = 0;

  [[nodiscard]] MemoryKind kind() const {
    if (isManaged != 0) return MemoryKind::Managed;
    if (pool != nullptr) return MemoryKind::StreamOrdered;
    if (context == nullptr) return MemoryKind::Mapping;
    if (type != CU_MEMORYTYPE_HOST) return MemoryKind::Device;
    // The driver's own pinned memory lies in whole chunks; a registration maps only its pages.
    const bool isChunk =
        mappingBase % (2 * core::kMiB) == 0 && mappingBytes % (2 * core::kMiB) == 0;
    return isChunk ? MemoryKind::Pinned : MemoryKind::Registered;
  }

  [[nodiscard]] abi::AddressRange range() const { return {base, base + sizeBytes}; }

  // The range attributes give a mapping's whole reservation.
  [[nodiscard]] abi::AddressRange piece() const {
    if (kind() != MemoryKind::Mapping || mappingBytes == 0) return range();
    return {std::max(base, mappingBase), std::min(base + sizeBytes, mappingBase + mappingBytes)};
  }
};

abi::AddressRange hullOf(abi::AddressRange one, abi::AddressRange other) {
  return {std::min(one.begin, other.begin), std::max(one.end, other.end)};
}

class GpuBackend final : public core::Backend {
 public:
  explicit GpuBackend(const Driver& driver) : driver_(driver) {}

  void* resolve(const char* /*api*/) override { return nullptr; }

  core::ContextId currentContext() override { return currentContextOfWork(driver_).ownerId; }

  core::ContextId contextNamed(const void* handle) override {
    return handle != nullptr ? idOfContext(driver_, handleAs<CUcontext>(handle)) : 0;
  }

  bool enterContextOf(core::StreamHandle stream) override {
    const ContextOfWork target = contextOfStream(driver_, fromAddress<CUstream>(stream));
    // A thread without a context gets its own from the call that it is making.
    const core::ContextId current = currentContext();
    return target.ownerId != 0 && current != 0 && target.ownerId != current &&
           driver_.cuCtxPushCurrent(target.owner) == CUDA_SUCCESS;
  }

  bool enterContext(const void* handle) override {
    return handle != nullptr &&
           driver_.cuCtxPushCurrent(handleAs<CUcontext>(handle)) == CUDA_SUCCESS;
  }

  void leaveContext() override {
    CUcontext left = nullptr;
    driver_.cuCtxPopCurrent(&left);
  }

  std::unique_ptr<core::Device> openDevice() override { return openGpuDevice(driver_); }

  std::optional<core::FoundKernel> findKernel(const void* handle, core::Api api,
                                              const abi::HostModule* caller) override {
    if (handle == nullptr) return std::nullopt;
    const RelaxedCapture relaxed(driver_);
    const Cudart* cudart = api == core::Api::Runtime ? cudartOf(caller) : nullptr;
    CUfunction function = nullptr;
    CUkernel kernel = nullptr;
    CUmodule module = nullptr;
    if (isHostStub(handle)) {
      if (cudart == nullptr || cudart->cudaGetFuncBySymbol(&function, handle) != cudaSuccess) {
        return std::nullopt;
      }
      cudart->cudaGetKernel(&kernel, handle);
    } else {
      if (cudart != nullptr && currentContext() == 0) cudart->cudaFree(nullptr);
      function = static_cast<CUfunction>(const_cast<void*>(handle));
      if (driver_.cuFuncGetModule(&module, function) != CUDA_SUCCESS) {
        kernel = reinterpret_cast<CUkernel>(function);
        if (driver_.cuKernelGetFunction(&function, kernel) != CUDA_SUCCESS) return std::nullopt;
      }
    }

    const char* name = nullptr;
    if (driver_.cuFuncGetModule(&module, function) != CUDA_SUCCESS ||
        driver_.cuFuncGetName(&name, function) != CUDA_SUCCESS) {
      return std::nullopt;
    }
    CUlibrary library = nullptr;
    if (kernel != nullptr) driver_.cuKernelGetLibrary(&library, kernel);
    return core::FoundKernel{{handle, function}, {module, library}, name};
  }

  std::optional<abi::AddressRange> findSymbol(const void* symbol,
                                              const abi::HostModule* caller) override {
    const Cudart* cudart = cudartOf(caller);
    const RelaxedCapture relaxed(driver_);
    void* address = nullptr;
    size_t sizeBytes = 0;
    if (cudart == nullptr || cudart->cudaGetSymbolAddress(&address, symbol) != cudaSuccess ||
        cudart->cudaGetSymbolSize(&sizeBytes, symbol) != cudaSuccess) {
      return std::nullopt;
    }
    return abi::AddressRange{core::addressOf(address), core::addressOf(address) + sizeBytes};
  }

  std::optional<core::PointerInfo> queryPointer(uint64_t address) override {
    const Attributes found = attributesOf(address);
    if (found.type == 0) return std::nullopt;
    const MemoryKind kind = found.kind();
    abi::AddressRange range = found.piece();
    if (kind == MemoryKind::Mapping || kind == MemoryKind::Registered) range = runAround(found);
    const bool isClear = range.begin <= address && address < range.end;
    return core::PointerInfo{.base = range.begin,
                             .sizeBytes = isClear ? range.end - range.begin : 0,
                             .bufferId = found.bufferId,
                             .kind = kind,
                             .pool = found.pool,
                             .reservation = kind == MemoryKind::Mapping
                                                ? hullOf(found.range(), range)
                                                : abi::AddressRange{}};
  }

  core::StreamInfo describeStream(core::StreamHandle handle) override {
    core::StreamInfo info{.handle = handle};
    auto* stream = reinterpret_cast<CUstream>(handle);
    const ContextOfWork where = handle == core::kLegacyStream ? currentContextOfWork(driver_)
                                                              : contextOfStream(driver_, stream);
    info.context = where.ownerId;
    info.scope = where.scope;
    if (where.scope == 0) return info;
    if (handle == core::kLegacyStream) {
      info.id = core::legacyStreamId(where.scope);
      return info;
    }
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (driver_.cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS) return info;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
      cuuint64_t id = 0;
      driver_.cuStreamGetCaptureInfo(stream, &capture, &id, nullptr, nullptr, nullptr, nullptr);
      info.captureId = id + 1;
      return info;
    }
    unsigned long long id = 0;
    unsigned flags = 0;
    if (driver_.cuStreamGetId(stream, &id) == CUDA_SUCCESS) info.id = id + 1;
    driver_.cuStreamGetFlags(stream, &flags);
    info.isBlocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
    return info;
  }

  core::GraphMemoryUse describeGraph(const void* graph) override {
    return memoryUseOf(driver_, handleAs<CUgraph>(graph));
  }

  std::vector<core::KernelNode> kernelNodesOf(const void* graph) override {
    return cuda::kernelNodesOf(driver_, handleAs<CUgraph>(graph));
  }

  Status changeNode(const core::KernelNode& node, const void* exec) override {
    const RelaxedCapture relaxed(driver_);
    return cuda::changeNode(driver_, node, handleAs<CUgraphExec>(exec));
  }

  void destroyGraph(const void* graph) override {
    driver_.cuGraphDestroy(handleAs<CUgraph>(graph));
  }

  std::optional<abi::AddressRange> reserveAddresses(abi::AddressRange range) override {
    return reserved_.reserve(range);
  }
  void releaseAddresses(abi::AddressRange range) override { reserved_.release(range); }

  Status peekLastError(const abi::HostModule* caller) override {
    const Cudart* cudart = cudartOf(caller);
    return cudart != nullptr ? cudart->cudaPeekAtLastError() : cudaSuccess;
  }

  void clearLastError(const abi::HostModule* caller) override {
    if (const Cudart* cudart = cudartOf(caller)) cudart->cudaGetLastError();
  }

  std::string describeError(Status status, core::Api api, const abi::HostModule* caller) override {
    const char* name = nullptr;
    const char* text = nullptr;
    if (const Cudart* cudart = api == core::Api::Runtime ? cudartOf(caller) : nullptr) {
      name = cudart->cudaGetErrorName(static_cast<cudaError_t>(status));
      text = cudart->cudaGetErrorString(static_cast<cudaError_t>(status));
    } else {
      driver_.cuGetErrorName(static_cast<CUresult>(status), &name);
      driver_.cuGetErrorString(static_cast<CUresult>(status), &text);
    }
    if (name == nullptr || text == nullptr) return "error " + std::to_string(status);
    return std::string(name) + " (" + text + ")";
  }

 private:
  [[nodiscard]] Attributes attributesOf(uint64_t address) const {
    Attributes found;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                     CU_POINTER_ATTRIBUTE_BUFFER_ID,        CU_POINTER_ATTRIBUTE_CONTEXT,
                     CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,   CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                     CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    std::array<void*, names.size()> values{
        &found.type,    &found.isManaged, &found.base,        &found.sizeBytes,   &found.bufferId,
        &found.context, &found.pool,      &found.mappingBase, &found.mappingBytes};
    const CUresult result =
        driver_.cuPointerGetAttributes(names.size(), names.data(), values.data(), address);
    return result == CUDA_SUCCESS ? found : Attributes{};
  }

  // Adjacent mappings are one buffer, as are adjacent registrations. Empty if its ends are unclear.
  [[nodiscard]] abi::AddressRange runAround(const Attributes& start) const {
    abi::AddressRange run = start.piece();
    const bool isMapping = start.kind() == MemoryKind::Mapping;
    for (const bool isUpward : {false, true}) {
      for (int step = 0;; ++step) {
        const Attributes next = attributesOf(isUpward ? run.end : run.begin - 1);
        if (next.type == 0 || next.kind() != start.kind()) break;
        if (step == kMaxRunSteps && !isMapping) return {};
        const abi::AddressRange more = step < kMaxRunSteps ? next.piece() : next.range();
        run = hullOf(run, more);
        if (step == kMaxRunSteps) break;
      }
    }
    return run;
  }

  const Driver& driver_;
  ReservedAddresses reserved_{driver_};
};

}  // namespace

bool isCudaInitialised() {
  std::string problem;
  const Driver* driver = loadDriver(problem);
  int devices = 0;
  return driver != nullptr && driver->cuDeviceGetCount(&devices) == CUDA_SUCCESS;
}

std::unique_ptr<core::Backend> createGpuBackend(std::string& problem) {
  const Driver* driver = loadDriver(problem);
  if (driver == nullptr) return nullptr;
  auto backend = std::make_unique<GpuBackend>(*driver);
  int devices = 0;
  CUresult result = driver->cuInit(0);
  if (result == CUDA_SUCCESS) result = driver->cuDeviceGetCount(&devices);
  if (result == CUDA_SUCCESS && devices > 0) return backend;
  problem =
      result == CUDA_SUCCESS || result == CUDA_ERROR_NO_DEVICE
          ? "there is no GPU"
          : "the NVIDIA driver gives " + backend->describeError(result, core::Api::Driver, nullptr);
  return nullptr;
}

}  // namespace cudamem::cuda
