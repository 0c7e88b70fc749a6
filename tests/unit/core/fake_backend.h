// A backend that keeps its books in host memory and runs nothing.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "backend/backend.h"
#include "support/align.h"

namespace cudamem::test {

using namespace core;

// One device's worth of state. The program's memory is reserved and unreadable, as a GPU's is.
class FakeBackend : public Backend {
 public:
  static constexpr uint64_t kReservedBytes = uint64_t{1} << 34;

  struct Fill {
    uint64_t address;
    uint64_t sizeBytes;
    uint8_t value;
    bool operator==(const Fill&) const = default;
  };

  struct NodeChange {
    std::string kernel;
    bool isInExec;
    abi::Bounds bounds;
  };

  FakeBackend()
      : reserved_(mmap(nullptr, kReservedBytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    properties.memoryBytes = uint64_t{64} << 30;
  }
  ~FakeBackend() override { munmap(reserved_, kReservedBytes); }

  // Like the driver, packs blocks at 512 bytes and hands a freed address out again at once.
  uint64_t allocate(uint64_t sizeBytes, MemoryKind kind = MemoryKind::Device) {
    const std::lock_guard lock(mutex_);
    if (sizeBytes > freeBytes) {
      lastError = kOutOfMemory;
      return 0;
    }
    uint64_t base = alignUp(addressOf(reserved_), 2 * kMiB) + 2 * kMiB;
    std::map<uint64_t, uint64_t> taken = fences;
    for (const auto& [other, info] : allocations) taken[other] = other + info.sizeBytes;
    for (const auto& [other, end] : taken) {
      if (base + sizeBytes <= other) break;
      base = alignUp(end, 512);
    }
    freeBytes -= sizeBytes;
    allocations[base] = {base, sizeBytes, ++bufferIds_, kind};
    return base;
  }

  Status free(uint64_t base) {
    const std::lock_guard lock(mutex_);
    const auto found = allocations.find(base);
    if (found == allocations.end()) return lastError = kInvalidValue;
    freeBytes += found->second.sizeBytes;
    allocations.erase(found);
    return kSuccess;
  }

  void* resolve(const char*) override { return nullptr; }
  ContextId currentContext() override { return context; }
  std::unique_ptr<Device> openDevice() override;

  std::optional<FoundKernel> findKernel(const void* handle, Api, const abi::HostModule*) override {
    for (const auto& [name, attributes] : functions) {
      if (&attributes == handle) return FoundKernel{{handle, handle}, {this}, name};
    }
    return std::nullopt;
  }
  std::optional<abi::AddressRange> findSymbol(const void*, const abi::HostModule*) override {
    return std::nullopt;
  }
  std::optional<PointerInfo> queryPointer(uint64_t address) override {
    const std::lock_guard lock(mutex_);
    const auto above = allocations.upper_bound(address);
    if (above == allocations.begin()) return std::nullopt;
    const PointerInfo& info = std::prev(above)->second;
    return address - info.base < info.sizeBytes ? std::optional(info) : std::nullopt;
  }
  StreamInfo describeStream(StreamHandle stream) override {
    StreamInfo info{.handle = stream,
                    .isBlocking = stream == kLegacyStream,
                    .context = context,
                    .scope = context};
    (stream == capturedStream ? info.captureId : info.id) = stream;
    return info;
  }
  GraphMemoryUse describeGraph(const void* graph) override {
    return *static_cast<const GraphMemoryUse*>(graph);
  }
  std::vector<KernelNode> kernelNodesOf(const void*) override { return kernelNodes; }
  Status changeNode(const KernelNode& node, const void* exec) override {
    const std::string name = findKernel(node.kernel, Api::Driver, nullptr).value().name;
    if (refusedInGraphs.contains(name)) return kInvalidValue;
    const bool takesBounds =
        name.find("_lean_") != std::string::npos || name.find("_full_") != std::string::npos;
    nodeChanges.push_back(
        {name, exec != nullptr,
         takesBounds ? static_cast<const abi::Bounds*>(node.params[1])[1] : abi::Bounds{}});
    return kSuccess;
  }
  void destroyGraph(const void*) override { ++destroyedGraphs; }
  std::optional<abi::AddressRange> reserveAddresses(abi::AddressRange range) override {
    if (queryPointer(range.begin)) return std::nullopt;
    const std::lock_guard lock(mutex_);
    fences[range.begin] = range.end;
    return range;
  }
  void releaseAddresses(abi::AddressRange range) override {
    const std::lock_guard lock(mutex_);
    fences.erase(range.begin);
  }
  Status peekLastError(const abi::HostModule*) override { return lastError; }
  void clearLastError(const abi::HostModule*) override { lastError = kSuccess; }
  std::string describeError(Status status, Api, const abi::HostModule*) override {
    return "error " + std::to_string(status);
  }

  // What tests set.
  DeviceProperties properties;
  std::atomic<ContextId> context = 1;
  std::atomic<uint64_t> freeBytes = uint64_t{8} << 30;
  uint64_t ownBytesLeft = ~uint64_t{0};
  std::atomic<Status> deviceStatus = kSuccess;  // A sticky error kills the context.
  std::atomic<Status> eventStatus = kSuccess;
  std::set<StreamHandle> busyStreams;
  StreamHandle capturedStream = 0;
  bool areCopiesStuck = false;
  bool acceptsDirectLaunches = true;
  std::map<std::string, FunctionAttributes> functions;  // A handle points to one of these.
  std::map<std::string, std::vector<std::byte>> globals;
  std::map<Limit, uint64_t> limits{{Limit::StackBytes, 1024}, {Limit::HeapBytes, 8 * kMiB}};
  std::vector<KernelNode> kernelNodes{KernelNode{}};  // Of every graph.
  std::set<std::string> refusedInGraphs;
  TextureMemory texture;  // Of every handle.

  // What they look at.
  std::vector<NodeChange> nodeChanges;
  int destroyedGraphs = 0;
  std::map<uint64_t, PointerInfo> allocations;
  std::map<uint64_t, uint64_t> fences;
  std::atomic<int> waitsForCopies = 0;  // By the program's streams.
  std::atomic<Status> lastError = kSuccess;
  std::atomic<int> uploads = 0;
  std::atomic<int> synchronizations = 0;
  std::atomic<int> directLaunches = 0;  // Tried, whether or not they ran.
  std::vector<Fill> fills;              // Of the program's memory.

  [[nodiscard]] bool isProgramMemory(uint64_t address) const {
    return address - addressOf(reserved_) < kReservedBytes;
  }

 private:
  void* const reserved_;
  std::mutex mutex_;
  uint64_t bufferIds_ = 0;
};

class FakeDevice : public Device {
 public:
  explicit FakeDevice(FakeBackend& backend) : backend_(backend), context_(backend.context) {}

  [[nodiscard]] const DeviceProperties& properties() const override { return backend_.properties; }
  [[nodiscard]] bool exists() const override { return backend_.context == context_; }

  const void* customPool(const void* named) override { return named; }

  uint64_t allocate(uint64_t sizeBytes) override {
    if (sizeBytes > backend_.ownBytesLeft) return 0;
    backend_.ownBytesLeft -= sizeBytes;
    // Stale bytes, which nothing may rely on.
    auto& memory = memory_.emplace_back(new std::byte[sizeBytes + 256]);
    std::memset(memory.get(), 0xcd, sizeBytes + 256);
    return alignUp(addressOf(memory.get()), 256);
  }
  MappedMemory allocateMapped(uint64_t sizeBytes) override {
    std::byte* host = memory_.emplace_back(std::make_unique<std::byte[]>(sizeBytes)).get();
    return {host, addressOf(host)};
  }

  Status upload(uint64_t destination, std::span<const std::byte> source) override {
    ++backend_.uploads;
    std::memcpy(reinterpret_cast<void*>(destination), source.data(), source.size());
    return status();
  }
  Status fill(uint64_t destination, uint8_t value, uint64_t sizeBytes) override {
    if (backend_.isProgramMemory(destination)) {
      backend_.fills.push_back({destination, sizeBytes, value});
    } else {
      std::memset(reinterpret_cast<void*>(destination), value, sizeBytes);
    }
    return status();
  }
  Status download(std::span<std::byte> destination, uint64_t source) override {
    if (status() != kSuccess) return status();
    std::memcpy(destination.data(), reinterpret_cast<const void*>(source), destination.size());
    return kSuccess;
  }
  Status finishCopies() override { return status(); }
  [[nodiscard]] StreamHandle privateStream() const override { return 0xc0; }
  Status finishCopiesFor(std::chrono::microseconds) override {
    return backend_.areCopiesStuck ? kNotReady : status();
  }
  Status waitForCopiesInStream(StreamHandle) override {
    ++backend_.waitsForCopies;
    return status();
  }
  Status writeInStream(uint64_t destination, uint64_t value, StreamHandle) override {
    std::memcpy(reinterpret_cast<void*>(destination), &value, sizeof value);
    return status();
  }
  Status fillInStream(const Rows& rows, uint8_t value, StreamHandle) override {
    for (uint64_t row = 0; row < rows.height; ++row) {
      fill(rows.address + row * rows.pitchBytes, value, rows.widthBytes);
    }
    return status();
  }
  Status copyInStream(uint64_t, uint64_t, uint64_t, StreamHandle) override { return status(); }
  Status release(uint64_t base, MemoryKind, StreamHandle) override { return backend_.free(base); }

  Status synchronize() override {
    ++backend_.synchronizations;
    return status();
  }
  Status synchronizeStream(StreamHandle) override { return synchronize(); }
  Status synchronizeFor(std::chrono::milliseconds) override { return synchronize(); }
  Status queryStream(StreamHandle stream) override {
    return backend_.busyStreams.contains(stream) ? kNotReady : status();
  }
  // The first event of each pair comes before a launch, and is always reached.
  EventHandle recordEvent(StreamHandle) override { return reinterpret_cast<void*>(++events_); }
  Status queryEvent(EventHandle event) override {
    return addressOf(event) % 2 == 1 ? kSuccess : backend_.eventStatus.load();
  }
  void releaseEvent(EventHandle) override {}

  Function findFunction(const Image&, const std::string& name) override {
    const auto found = backend_.functions.find(name);
    return found != backend_.functions.end() ? Function{&found->second, &found->second}
                                             : Function{};
  }
  std::vector<std::string> kernelNames(const Image&) override { return {}; }
  std::optional<abi::AddressRange> findGlobal(const Image&, const std::string& name) override {
    const auto found = backend_.globals.find(name);
    if (found == backend_.globals.end()) return std::nullopt;
    const uint64_t address = addressOf(found->second.data());
    return abi::AddressRange{address, address + found->second.size()};
  }
  FunctionAttributes attributes(const Function& function) override { return edit(function); }
  void copySettings(const Function& from, const Function& to) override {
    edit(to).maxDynamicSharedBytes = edit(from).maxDynamicSharedBytes;
  }
  uint32_t occupancy(const Function& function, uint32_t threads, uint32_t) override {
    return backend_.properties.registersPerBlock / (edit(function).registers * threads);
  }
  bool launchDirectly(const Function&, const proof::LaunchShape&, StreamHandle, void**) override {
    ++backend_.directLaunches;
    return backend_.acceptsDirectLaunches;
  }
  std::optional<TextureMemory> describeTexture(uint64_t) override { return backend_.texture; }
  uint64_t limit(Limit which) override { return backend_.limits[which]; }
  Status setLimit(Limit which, uint64_t value) override {
    backend_.limits[which] = value;
    return kSuccess;
  }

 private:
  [[nodiscard]] Status status() const {
    return exists() ? backend_.deviceStatus.load() : kContextIsDestroyed;
  }
  static FunctionAttributes& edit(const Function& function) {
    return *static_cast<FunctionAttributes*>(const_cast<void*>(function.driver));
  }

  FakeBackend& backend_;
  const ContextId context_;
  std::deque<std::unique_ptr<std::byte[]>> memory_;
  uintptr_t events_ = 0;
};

inline std::unique_ptr<Device> FakeBackend::openDevice() {
  return std::make_unique<FakeDevice>(*this);
}

}  // namespace cudamem::test
