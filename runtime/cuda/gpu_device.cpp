#include "cuda/gpu_device.h"

#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "cuda/arguments.h"
#include "cuda/context_ids.h"
#include "cuda/device_properties.h"
#include "cuda/memory_objects.h"
#include "cuda/spare_memory.h"

namespace cudamem::cuda {
namespace {

using core::Status;

CUstream streamOf(core::StreamHandle stream) { return reinterpret_cast<CUstream>(stream); }

CUlimit limitOf(core::Limit which) {
  return which == core::Limit::StackBytes ? CU_LIMIT_STACK_SIZE : CU_LIMIT_MALLOC_HEAP_SIZE;
}

// For PTX that begins with `.version 9.1`. False if it is as low as our code allows.
bool lowerVersion(std::string& ptx) {
  char& major = ptx[std::string_view(".version ").size()];
  char& minor = (&major)[2];
  if (major == '8' && minor == '1') return false;
  major = static_cast<char>(minor == '0' ? major - 1 : major);
  minor = static_cast<char>(minor == '0' ? '8' : minor - 1);
  return true;
}

// The stream, events and memory that it makes go with the context, so it frees none of them.
class GpuDevice final : public core::Device {
 public:
  GpuDevice(const Driver& driver, CUcontext context)
      : driver_(driver),
        context_(context),
        id_(idOfContext(driver, context)),
        properties_(readProperties(driver)) {
    inContext([&] { return driver_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING); });
  }

  ~GpuDevice() override {
    for (const std::span<std::byte> pages : ownPages_) munmap(pages.data(), pages.size());
  }

  [[nodiscard]] const core::DeviceProperties& properties() const override { return properties_; }

  [[nodiscard]] bool exists() const override {
    if (isGone_) return false;
    unsigned long long id = 0;
    const CUresult result = driver_.cuCtxGetId(context_, &id);
    if (core::isSticky(result) || (result == CUDA_SUCCESS && id + 1 == id_)) return true;
    isGone_ = true;  // Its handle must not be used again.
    return false;
  }

  bool hasPeerAccessTo(uint64_t address) override {
    CUdeviceptr here = 0;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    void* value = &here;
    const Status status =
        inContext([&] { return driver_.cuPointerGetAttributes(1, &attribute, &value, address); });
    return status != core::kSuccess || here != 0;
  }

  const void* customPool(const void* named) override {
    auto* pool = handleAs<CUmemoryPool>(named);
    if (pool == nullptr) driver_.cuDeviceGetMemPool(&pool, properties_.ordinal);
    CUmemoryPool standard = nullptr;
    driver_.cuDeviceGetDefaultMemPool(&standard, properties_.ordinal);
    return pool != standard ? pool : nullptr;
  }

  uint64_t allocate(uint64_t sizeBytes) override {
    CUdeviceptr address = 0;
    if (inContext([&] { return driver_.cuMemAlloc(&address, sizeBytes); }) == 0) return address;
    return spare_.take(sizeBytes);
  }

  void setAside(uint64_t dataBytes, uint64_t codeBytes) override {
    token_ = newToken();
    roomForCode_ = allocate(codeBytes);
    spare_.fill(allocate(dataBytes), dataBytes);
  }

  bool hasLessFreeThan(uint64_t sizeBytes) override {
    size_t freeBytes = 0;
    size_t totalBytes = 0;
    return inContext([&] { return driver_.cuMemGetInfo(&freeBytes, &totalBytes); }) == 0 &&
           freeBytes < sizeBytes;
  }

  bool giveUpRoomForCode() override {
    const CUdeviceptr room = roomForCode_.exchange(0);
    return room != 0 && inContext([&] { return driver_.cuMemFree(room); }) == 0;
  }

  core::MappedMemory allocateMapped(uint64_t sizeBytes) override {
    // Our own pages outlast a reset that we do not see, and the driver's shutdown.
    void* host =
        mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (host == MAP_FAILED) return {};
    ownPages_.emplace_back(static_cast<std::byte*>(host), sizeBytes);
    CUdeviceptr device = 0;
    const Status status = inContext([&] {
      const CUresult result =
          driver_.cuMemHostRegister(host, sizeBytes, CU_MEMHOSTREGISTER_DEVICEMAP);
      return result == CUDA_SUCCESS ? driver_.cuMemHostGetDevicePointer(&device, host, 0) : result;
    });
    if (status != core::kSuccess) return {};
    return {static_cast<std::byte*>(host), device};
  }

  Status upload(uint64_t destination, std::span<const std::byte> source) override {
    return inContext([&] {
      return driver_.cuMemcpyHtoDAsync(destination, source.data(), source.size(), stream_);
    });
  }

  Status fill(uint64_t destination, uint8_t value, uint64_t sizeBytes) override {
    return inContext(
        [&] { return driver_.cuMemsetD8Async(destination, value, sizeBytes, stream_); });
  }

  Status download(std::span<std::byte> destination, uint64_t source) override {
    return inContext([&] {
      const CUresult result =
          driver_.cuMemcpyDtoHAsync(destination.data(), source, destination.size(), stream_);
      return result == CUDA_SUCCESS ? driver_.cuStreamSynchronize(stream_) : result;
    });
  }

  [[nodiscard]] core::StreamHandle privateStream() const override {
    return reinterpret_cast<core::StreamHandle>(stream_);
  }

  Status finishCopies() override {
    return inContext([&] { return driver_.cuStreamSynchronize(stream_); });
  }

  Status finishCopiesFor(std::chrono::microseconds limit) override {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    return inContext([&] {
      CUresult result = driver_.cuStreamQuery(stream_);
      while (result == CUDA_ERROR_NOT_READY && std::chrono::steady_clock::now() < deadline) {
        result = driver_.cuStreamQuery(stream_);
      }
      return result;
    });
  }

  Status waitForCopiesInStream(core::StreamHandle stream) override {
    CUevent event = takeSpareEvent();
    Status status = inContext([&] { return record(event, stream_); });
    if (status == core::kSuccess) {
      status = inStream([&] { return driver_.cuStreamWaitEvent(streamOf(stream), event, 0); });
    }
    releaseEvent(event);
    return status;
  }

  Status writeInStream(uint64_t destination, uint64_t value, core::StreamHandle stream) override {
    return inStream(
        [&] { return driver_.cuStreamWriteValue64(streamOf(stream), destination, value, 0); });
  }

  Status fillInStream(const core::Rows& rows, uint8_t value, core::StreamHandle stream) override {
    return inStream([&] {
      return rows.height == 1
                 ? driver_.cuMemsetD8Async(rows.address, value, rows.widthBytes, streamOf(stream))
                 : driver_.cuMemsetD2D8Async(rows.address, rows.pitchBytes, value, rows.widthBytes,
                                             rows.height, streamOf(stream));
    });
  }

  Status copyInStream(uint64_t destination, uint64_t source, uint64_t sizeBytes,
                      core::StreamHandle stream) override {
    return inStream([&] {
      return driver_.cuMemcpyDtoDAsync(destination, source, sizeBytes, streamOf(stream));
    });
  }

  Status downloadInStream(std::span<std::byte> mapped, uint64_t source,
                          core::StreamHandle stream) override {
    return inStream([&] {
      return driver_.cuMemcpyDtoHAsync(mapped.data(), source, mapped.size(), streamOf(stream));
    });
  }

  Status release(uint64_t base, core::MemoryKind kind, core::StreamHandle stream) override {
    return inStream([&] {
      if (kind == core::MemoryKind::Pinned)
        return driver_.cuMemFreeHost(reinterpret_cast<void*>(base));
      return stream != 0 && kind == core::MemoryKind::StreamOrdered
                 ? driver_.cuMemFreeAsync(base, streamOf(stream))
                 : driver_.cuMemFree(base);
    });
  }

  Status synchronize() override {
    const RelaxedCapture relaxed(driver_);
    return synchronizeAsFreeDoes();
  }

  // cuCtxSynchronize would invalidate every capture, and we may not know of them all. A free waits
  // just as well. The next token is taken first, so that their page is never given back.
  Status synchronizeAsFreeDoes() override {
    const CUdeviceptr token = token_.exchange(newToken());
    if (token == 0) {
      const Status status = finishCopiesFor({});
      return core::isSticky(status) ? status : core::kOutOfMemory;
    }
    return withContextCurrent([&] { return driver_.cuMemFree(token); });
  }

  Status synchronizeContext() override {
    return withContextCurrent([&] { return driver_.cuCtxSynchronize(); });
  }

  Status synchronizeStream(core::StreamHandle stream) override {
    return inStream([&] { return driver_.cuStreamSynchronize(streamOf(stream)); });
  }

  Status synchronizeFor(std::chrono::milliseconds limit) override {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    CUevent event = takeSpareEvent();
    Status status = inContext([&] {
      const CUresult result = createIfNull(event);
      return result == CUDA_SUCCESS ? driver_.cuCtxRecordEvent(context_, event) : result;
    });
    if (status != core::kSuccess) return status;
    while ((status = queryEvent(event)) == core::kNotReady &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    releaseEvent(event);
    return status;
  }

  Status queryStream(core::StreamHandle stream) override {
    return inStream([&] {
      CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
      if (const CUresult result = driver_.cuStreamIsCapturing(streamOf(stream), &capture))
        return result;
      return capture == CU_STREAM_CAPTURE_STATUS_NONE ? driver_.cuStreamQuery(streamOf(stream))
                                                      : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    });
  }

  core::EventHandle recordEvent(core::StreamHandle stream) override {
    CUevent event = takeSpareEvent();
    Status status = inContext([&] { return createIfNull(event); });
    if (status == core::kSuccess)
      status = inStream([&] { return record(event, streamOf(stream)); });
    if (status == core::kSuccess) return event;
    releaseEvent(event);
    return nullptr;
  }

  Status queryEvent(core::EventHandle event) override {
    return inContext([&] { return driver_.cuEventQuery(static_cast<CUevent>(event)); });
  }

  void releaseEvent(core::EventHandle event) override {
    const std::lock_guard lock(mutex_);
    if (event != nullptr) spareEvents_.push_back(static_cast<CUevent>(event));
  }

  core::Image loadImage(std::string_view text) override {
    std::string ptx(text);
    CUmodule module = nullptr;
    Status status = core::kSuccess;
    // A driver runs the machine code of a newer toolkit, whose PTX seldom needs its own version.
    do {
      status = inContext([&] { return driver_.cuModuleLoadData(&module, ptx.c_str()); });
    } while (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION && lowerVersion(ptx));
    return {status == core::kSuccess ? module : nullptr};
  }

  core::Function findFunction(const core::Image& image, const std::string& name) override {
    CUfunction function = nullptr;
    CUkernel kernel = nullptr;
    const Status status = inContext([&] {
      const CUresult result =
          driver_.cuModuleGetFunction(&function, handleAs<CUmodule>(image.module), name.c_str());
      if (result != CUDA_SUCCESS) return result;
      if (image.library != nullptr) {
        driver_.cuLibraryGetKernel(&kernel, handleAs<CUlibrary>(image.library), name.c_str());
      }
      return driver_.cuFuncLoad(function);
    });
    if (status != core::kSuccess) return {};
    return {kernel != nullptr ? static_cast<void*>(kernel) : function, function};
  }

  bool launchDirectly(const core::Function& function, const proof::LaunchShape& shape,
                      core::StreamHandle stream, void** params) override {
    const auto& [grid, block, sharedBytes] = shape;
    return driver_.cuLaunchKernel(handleAs<CUfunction>(function.driver), grid[0], grid[1], grid[2],
                                  block[0], block[1], block[2], sharedBytes, streamOf(stream),
                                  params, nullptr) == CUDA_SUCCESS;
  }

  std::optional<abi::AddressRange> findGlobal(const core::Image& image,
                                              const std::string& name) override {
    CUdeviceptr address = 0;
    size_t sizeBytes = 0;
    const Status status = inContext([&] {
      return driver_.cuModuleGetGlobal(&address, &sizeBytes, handleAs<CUmodule>(image.module),
                                       name.c_str());
    });
    if (status != core::kSuccess) return std::nullopt;
    return abi::AddressRange{address, address + sizeBytes};
  }

  std::vector<std::string> kernelNames(const core::Image& image) override {
    auto* const module = handleAs<CUmodule>(image.module);
    std::vector<std::string> names;
    inContext([&] {
      unsigned count = 0;
      driver_.cuModuleGetFunctionCount(&count, module);
      std::vector<CUfunction> functions(count);
      const CUresult result = driver_.cuModuleEnumerateFunctions(functions.data(), count, module);
      if (result != CUDA_SUCCESS) return result;
      for (CUfunction function : functions) {
        const char* name = nullptr;
        if (driver_.cuFuncGetName(&name, function) == CUDA_SUCCESS) names.emplace_back(name);
      }
      return result;
    });
    return names;
  }

  core::FunctionAttributes attributes(const core::Function& function) override {
    const auto get = [&](CUfunction_attribute attribute) {
      return static_cast<uint32_t>(attributeOf(function, attribute).value_or(0));
    };
    return {.maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            .registers = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
            .staticSharedBytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
            .maxDynamicSharedBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
            .ptxArchitecture = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
            .binaryArchitecture = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION)};
  }

  std::vector<abi::ParamInfo> parameters(const core::Function& function) override {
    std::vector<abi::ParamInfo> params;
    size_t offsetBytes = 0;
    size_t sizeBytes = 0;
    while (driver_.cuFuncGetParamInfo(handleAs<CUfunction>(function.driver), params.size(),
                                      &offsetBytes, &sizeBytes) == CUDA_SUCCESS) {
      params.push_back({static_cast<uint32_t>(offsetBytes), static_cast<uint32_t>(sizeBytes)});
    }
    return params;
  }

  void copySettings(const core::Function& from, const core::Function& to) override {
    for (const CUfunction_attribute attribute :
         {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
          CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
          CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
          CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
          CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
      const std::optional<int> value = attributeOf(from, attribute);
      if (!value || value == attributeOf(to, attribute)) continue;
      driver_.cuFuncSetAttribute(handleAs<CUfunction>(to.driver), attribute, *value);
    }
  }

  uint32_t occupancy(const core::Function& function, uint32_t threads,
                     uint32_t dynamicSharedBytes) override {
    int blocks = 0;
    driver_.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, handleAs<CUfunction>(function.driver), static_cast<int>(threads),
        dynamicSharedBytes);
    return static_cast<uint32_t>(blocks);
  }

  bool hasKnownTensorMaps(uint64_t address) override {
    return properties_.computeCapability >= 90 && cuda::hasKnownTensorMaps(driver_, address);
  }

  std::optional<core::TextureMemory> describeTexture(uint64_t key) override {
    return cuda::describeTexture(driver_, key);
  }

  uint64_t limit(core::Limit which) override {
    size_t value = 0;
    inContext([&] { return driver_.cuCtxGetLimit(&value, limitOf(which)); });
    return value;
  }

  Status setLimit(core::Limit which, uint64_t value) override {
    return inContext([&] { return driver_.cuCtxSetLimit(limitOf(which), value); });
  }

 private:
  template <class Call>
  Status inContext(Call call) {
    const RelaxedCapture relaxed(driver_);
    return withContextCurrent(call);
  }

  // A green context stays current, since its default streams are its own.
  template <class Call>
  Status inStream(Call call) {
    const RelaxedCapture relaxed(driver_);
    return currentContextOfWork(driver_).ownerId == id_ ? call() : withContextCurrent(call);
  }

  template <class Call>
  Status withContextCurrent(Call call) {
    if (!exists()) return core::kContextIsDestroyed;
    CUcontext current = nullptr;
    driver_.cuCtxGetCurrent(&current);
    if (current == context_) return call();
    if (const CUresult result = driver_.cuCtxPushCurrent(context_)) return result;
    const CUresult result = call();
    driver_.cuCtxPopCurrent(&current);
    return result;
  }

  std::optional<int> attributeOf(const core::Function& function, CUfunction_attribute attribute) {
    int value = 0;
    const CUresult result =
        driver_.cuFuncGetAttribute(&value, attribute, handleAs<CUfunction>(function.driver));
    return result == CUDA_SUCCESS ? std::optional(value) : std::nullopt;
  }

  CUdeviceptr newToken() {
    CUdeviceptr token = 0;
    return inContext([&] { return driver_.cuMemAlloc(&token, 1); }) == core::kSuccess ? token : 0;
  }

  CUresult createIfNull(CUevent& event) {
    return event != nullptr ? CUDA_SUCCESS : driver_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  }

  CUresult record(CUevent& event, CUstream stream) {
    const CUresult result = createIfNull(event);
    return result == CUDA_SUCCESS ? driver_.cuEventRecord(event, stream) : result;
  }

  CUevent takeSpareEvent() {
    const std::lock_guard lock(mutex_);
    if (spareEvents_.empty()) return nullptr;
    CUevent event = spareEvents_.back();
    spareEvents_.pop_back();
    return event;
  }

  const Driver& driver_;
  const CUcontext context_;
  const core::ContextId id_;
  const core::DeviceProperties properties_;
  CUstream stream_ = nullptr;
  mutable std::atomic<bool> isGone_ = false;
  std::vector<std::span<std::byte>> ownPages_;
  std::atomic<CUdeviceptr> roomForCode_ = 0;
  std::atomic<CUdeviceptr> token_ = 0;  // A small allocation, kept in order to be freed.
  SpareMemory spare_;

  std::mutex mutex_;
  std::vector<CUevent> spareEvents_;
};

}  // namespace

std::unique_ptr<core::Device> openGpuDevice(const Driver& driver) {
  CUcontext context = currentContextOfWork(driver).owner;
  return context != nullptr ? std::make_unique<GpuDevice>(driver, context) : nullptr;
}

}  // namespace cudamem::cuda
