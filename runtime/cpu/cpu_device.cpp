#include "cpu/cpu_device.h"

#include <sys/mman.h>

#include <cstring>

#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/machine/machine.h"

namespace cudamem::cpu {
namespace {

using core::Status;
using core::StreamHandle;

cudaStream_t toStream(StreamHandle handle) { return reinterpret_cast<cudaStream_t>(handle); }

Kernel& kernelOf(const core::Function& function) {
  return *static_cast<Kernel*>(const_cast<void*>(function.driver));
}

Image& imageOf(const core::Image& image) {
  return *static_cast<Image*>(const_cast<void*>(image.module));
}

class CpuDevice final : public core::Device {
 public:
  ~CpuDevice() override {
    for (const abi::AddressRange& range : owned_)
      munmap(pointerTo(range.begin), range.end - range.begin);
  }

  [[nodiscard]] const core::DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] bool exists() const override { return id_ == context().id(); }

  const void* customPool(const void* named) override { return cpu::customPool(named); }

  // Apart from the program's memory, where no unchecked access can reach it.
  uint64_t allocate(uint64_t sizeBytes) override {
    try {
      const uint64_t base = reserveAddresses(sizeBytes, Placement::Sparse);
      const std::scoped_lock lock(mutex_);
      owned_.push_back({base, base + sizeBytes});
      return base;
    } catch (const std::runtime_error&) {
      return 0;
    }
  }

  core::MappedMemory allocateMapped(uint64_t sizeBytes) override {
    const uint64_t base = allocate(sizeBytes);
    return {pointerTo<std::byte>(base), base};
  }

  Status upload(uint64_t destination, std::span<const std::byte> source) override {
    return ifExists([&] { std::memcpy(pointerTo(destination), source.data(), source.size()); });
  }

  Status fill(uint64_t destination, uint8_t value, uint64_t sizeBytes) override {
    return ifExists([&] { std::memset(pointerTo(destination), value, sizeBytes); });
  }

  // Unlike a GPU's memory, ours can still be read after a fault.
  Status download(std::span<std::byte> destination, uint64_t source) override {
    return ifExists(
        [&] { std::memcpy(destination.data(), pointerTo(source), destination.size()); });
  }

  Status finishCopies() override {
    return ifExists([] {});
  }

  Status finishCopiesFor(std::chrono::microseconds /*limit*/) override { return finishCopies(); }
  Status waitForCopiesInStream(StreamHandle /*stream*/) override { return finishCopies(); }

  Status writeInStream(uint64_t destination, uint64_t value, StreamHandle stream) override {
    return submit(stream, cudaGraphNodeTypeMemset,
                  [=] { *pointerTo<uint64_t>(destination) = value; });
  }

  Status fillInStream(const core::Rows& rows, uint8_t value, StreamHandle stream) override {
    return submit(stream, cudaGraphNodeTypeMemset, [=] {
      for (uint64_t row = 0; row < rows.height; ++row) {
        std::memset(pointerTo(rows.address + row * rows.pitchBytes), value, rows.widthBytes);
      }
    });
  }

  Status copyInStream(uint64_t destination, uint64_t source, uint64_t sizeBytes,
                      StreamHandle stream) override {
    return submit(stream, cudaGraphNodeTypeMemcpy,
                  [=] { std::memmove(pointerTo(destination), pointerTo(source), sizeBytes); });
  }

  Status release(uint64_t base, core::MemoryKind kind, StreamHandle stream) override {
    const auto free = [base] { machine().memory.release(base); };
    if (kind == core::MemoryKind::StreamOrdered && stream != 0) {
      return submit(stream, cudaGraphNodeTypeMemFree, free);
    }
    return ifExists(free);
  }

  Status synchronize() override { return exists() ? context().waitForAll() : kGone; }
  Status synchronizeFor(std::chrono::milliseconds limit) override {
    return exists() ? context().waitForAll(limit) : kGone;
  }
  Status synchronizeStream(StreamHandle stream) override {
    return exists() ? context().waitForStream(toStream(stream)) : kGone;
  }
  Status queryStream(StreamHandle stream) override {
    const std::shared_ptr<Stream> target = context().stream(toStream(stream));
    if (target != nullptr && target->capture() != nullptr) return cudaErrorStreamCaptureUnsupported;
    return exists() ? context().waitForStream(toStream(stream), kNoWait) : kGone;
  }

  core::EventHandle recordEvent(StreamHandle handle) override {
    const std::shared_ptr<Stream> stream = context().stream(toStream(handle));
    if (stream == nullptr || !exists()) return nullptr;
    return new Markers(context().queues.pending(stream->queue.get()));
  }
  Status queryEvent(core::EventHandle event) override {
    return exists() ? context().wait(*static_cast<Markers*>(event), kNoWait) : kGone;
  }
  void releaseEvent(core::EventHandle event) override { delete static_cast<Markers*>(event); }

  // Of a kernel's variants, only those that are launched get compiled.
  core::Function findFunction(const core::Image& image, const std::string& name) override {
    const Kernel* kernel = context().modules.kernelNamed(imageOf(image), name);
    return {kernel, kernel};
  }

  std::optional<abi::AddressRange> findGlobal(const core::Image& image,
                                              const std::string& name) override {
    return imageOf(image).findVariable(name);
  }

  std::vector<std::string> kernelNames(const core::Image& image) override {
    return imageOf(image).kernelNames();
  }

  core::FunctionAttributes attributes(const core::Function& function) override {
    const Kernel& kernel = kernelOf(function);
    return {.maxThreadsPerBlock = kernel.maxThreads,
            .staticSharedBytes = kernel.staticSharedBytes,
            .maxDynamicSharedBytes = kernel.maxDynamicSharedBytes};
  }

  void copySettings(const core::Function& from, const core::Function& to) override {
    kernelOf(to).maxDynamicSharedBytes = kernelOf(from).maxDynamicSharedBytes.load();
  }

  uint32_t occupancy(const core::Function& function, uint32_t threads,
                     uint32_t dynamicSharedBytes) override {
    return blocksPerMultiprocessor(kernelOf(function), threads, dynamicSharedBytes);
  }

  uint64_t limit(core::Limit which) override { return limitOf(which); }
  Status setLimit(core::Limit which, uint64_t value) override {
    return ifExists([&] { limitOf(which) = value; });
  }

 private:
  static constexpr cudaError_t kGone = cudaErrorContextIsDestroyed;

  static std::atomic<uint64_t>& limitOf(core::Limit which) {
    return which == core::Limit::StackBytes ? machine().stackBytes : machine().heapBytes;
  }

  template <class Action>
  Status ifExists(Action action) {
    if (!exists()) return kGone;
    action();
    return core::kSuccess;
  }

  Status submit(StreamHandle stream, cudaGraphNodeType type, Work work) {
    return exists() ? context().submit(toStream(stream), type, std::move(work)) : kGone;
  }

  const core::ContextId id_ = context().id();
  const core::DeviceProperties properties_ = deviceProperties();
  std::mutex mutex_;
  std::vector<abi::AddressRange> owned_;
};

}  // namespace

std::unique_ptr<core::Device> openCpuDevice() { return std::make_unique<CpuDevice>(); }

}  // namespace cudamem::cpu
