// The entry point of lib/libcudamem_cpu.so.
#include <string_view>

#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/api/table.h"
#include "cpu/cpu_device.h"

namespace cudamem::cpu {
namespace {

enum class CudartHelper : uint8_t {
#define CUDAMEM_NAME(name) name,
  CUDAMEM_CUDART_HELPERS(CUDAMEM_NAME)
#undef CUDAMEM_NAME
};

cudaGraph_t graphAt(const void* handle) {
  return static_cast<cudaGraph_t>(const_cast<void*>(handle));
}

class CpuBackend final : public core::Backend {
 public:
  void* resolve(const char* api) override {
    std::string_view name = api;
    const bool isPerThread = name.ends_with("_ptds") || name.ends_with("_ptsz");
    if (isPerThread) name = name.substr(0, name.rfind('_'));
    for (const auto family : {allocationFunctions(), copyFunctions(), deviceFunctions(),
                              graphFunctions(), launchFunctions(), streamFunctions()}) {
      for (const ApiRow& row : family) {
        if (name == row.name) return isPerThread ? row.perThreadFunction : row.function;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool hasCudaBehindIt() const override { return false; }

  void addModule(const abi::HostModule& module) override { context().modules.add(module); }
  void removeModule(const abi::HostModule& module) override { context().modules.remove(module); }
  [[nodiscard]] bool hasNoOtherMemory() const override { return true; }

  core::ContextId currentContext() override { return context().id(); }
  std::unique_ptr<core::Device> openDevice() override { return openCpuDevice(); }

  std::optional<core::FoundKernel> findKernel(const void* handle, core::Api /*api*/,
                                              const abi::HostModule* /*caller*/) override {
    const Kernel* kernel = context().modules.kernel(handle);
    if (kernel == nullptr) return std::nullopt;
    return core::FoundKernel{{kernel, kernel}, {kernel->image}, kernel->name};
  }

  std::optional<abi::AddressRange> findSymbol(const void* symbol,
                                              const abi::HostModule* /*caller*/) override {
    return context().modules.variable(symbol);
  }

  std::optional<core::PointerInfo> queryPointer(uint64_t address) override {
    return machine().memory.find(address);
  }

  core::StreamInfo describeStream(core::StreamHandle handle) override {
    const std::shared_ptr<Stream> stream = context().stream(reinterpret_cast<cudaStream_t>(handle));
    if (stream == nullptr) return {handle};
    const Capture* capture = stream->capture();
    return {.handle = handle,
            .id = capture == nullptr ? stream->id : 0,
            .captureId = capture != nullptr ? capture->id : 0,
            .isBlocking = stream->queue->kind != Queue::Kind::NonBlocking,
            .context = context().id(),
            .scope = context().id()};
  }

  core::GraphMemoryUse describeGraph(const void* graph) override {
    return memoryUseOf(graphAt(graph));
  }
  std::vector<core::KernelNode> kernelNodesOf(const void* graph) override {
    return cpu::kernelNodesOf(graphAt(graph));
  }
  core::Status changeNode(const core::KernelNode& node, const void* exec) override {
    return cpu::changeNode(node, static_cast<cudaGraphExec_t>(const_cast<void*>(exec)));
  }
  void destroyGraph(const void* graph) override { cpu::destroyGraph(graphAt(graph)); }

  std::optional<abi::AddressRange> reserveAddresses(abi::AddressRange range) override {
    if (!machine().memory.global().take(range.begin, range.end - range.begin)) return std::nullopt;
    return range;
  }
  void releaseAddresses(abi::AddressRange range) override {
    machine().memory.global().release(range.begin);
  }

  core::Status peekLastError(const abi::HostModule* /*caller*/) override {
    return hostThread().lastError;
  }
  void clearLastError(const abi::HostModule* /*caller*/) override {
    hostThread().lastError = cudaSuccess;
  }

  // The program's cudart knows the names even without a driver.
  std::string describeError(core::Status status, core::Api /*api*/,
                            const abi::HostModule* caller) override {
    if (caller == nullptr || caller->cudart == nullptr) return "error " + std::to_string(status);
    const auto ask = [&](CudartHelper helper) -> std::string {
      auto* function =
          reinterpret_cast<const char* (*)(int)>(caller->cudart[static_cast<int>(helper)]);
      return function != nullptr ? function(status) : std::to_string(status);
    };
    return ask(CudartHelper::cudaGetErrorName) + " (" + ask(CudartHelper::cudaGetErrorString) + ")";
  }
};

}  // namespace
}  // namespace cudamem::cpu

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) cudamem::core::Backend* cudamem_create_backend(
    const cudamem::core::BackendHost& host) {
  try {
    cudamem::cpu::Machine::create(host);
  } catch (const std::runtime_error& error) {
    host.refuse(error.what(), {});
  }
  return new cudamem::cpu::CpuBackend;
}
