// What core needs from whatever runs the kernels, in the manner of CUDA's driver but without its
// types. Every function is thread-safe, and none changes what the program can observe: its last
// error, its current context, a stream capture, or the overlap of host and device.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abi/entry_points.h"
#include "abi/image.h"
#include "abi/records.h"
#include "proof/launch_shape.h"
#include "report/finding.h"
#include "support/options.h"

namespace cudamem::core {

// One of CUDA's error codes. The runtime API and the driver API agree on those named here.
using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kInvalidValue = 1;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kShuttingDown = 4;
inline constexpr Status kInvalidContext = 201;
inline constexpr Status kContained = 226;
inline constexpr Status kInvalidHandle = 400;
inline constexpr Status kNotReady = 600;
inline constexpr Status kIllegalAddress = 700;
inline constexpr Status kLaunchTimeout = 702;
inline constexpr Status kContextIsDestroyed = 709;
inline constexpr Status kAssertFailed = 710;
inline constexpr Status kStackError = 714;
inline constexpr Status kLaunchFailure = 719;
inline constexpr Status kTensorMemoryLeak = 721;
inline constexpr Status kMpsClientTerminated = 810;
inline constexpr Status kExternalDevice = 911;

// Whether the error means that the context is dead, as a rule by a kernel's fault.
constexpr bool isSticky(Status status) {
  return status == kIllegalAddress || status == kLaunchTimeout || status == kAssertFailed ||
         (status >= kStackError && status <= kLaunchFailure) || status == kContained ||
         status == kTensorMemoryLeak || status == kMpsClientTerminated || status == kExternalDevice;
}

enum class Api : uint8_t { Runtime, Driver };

// Never zero and never used again: a device has a new context after a reset. A green context shares
// its primary context's memory and code, so it goes by that one's id, except as a stream's `scope`.
using ContextId = uint64_t;

// The value of a cudaStream_t, but never null: interceptors spell out which default is meant.
using StreamHandle = uintptr_t;
inline constexpr StreamHandle kLegacyStream = 1;
inline constexpr StreamHandle kPerThreadStream = 2;

struct StreamInfo {
  StreamHandle handle = kLegacyStream;
  uint64_t id = 0;         // Unique within the process. Zero if invalid or being captured.
  uint64_t captureId = 0;  // Non-zero while the stream is being captured.
  bool isBlocking = true;  // It waits for the legacy stream, and the legacy stream for it.
  ContextId context = 0;
  ContextId scope = 0;  // The context whose legacy stream and synchronisation cover it.
};

// The id that a context's legacy stream has.
constexpr uint64_t legacyStreamId(ContextId context) { return context | uint64_t{1} << 63; }

enum class MemoryKind : uint8_t {
  Device,
  Managed,
  Pinned,
  Registered,
  StreamOrdered,
  Graph,     // From an allocation node.
  Mapping,   // A run of adjacent cuMemMap mappings.
  Imported,  // From another process or API.
  Variable,
  PoolBlock,  // Marked by the program inside one of the others.
};

// The kinds that cudaFree, cudaFreeHost and cudaFreeAsync give back, apart from a graph's.
constexpr bool isAllocation(MemoryKind kind) {
  return kind == MemoryKind::Device || kind == MemoryKind::Managed || kind == MemoryKind::Pinned ||
         kind == MemoryKind::StreamOrdered;
}

// These belong to the device, and outlive a reset.
constexpr bool isPooled(MemoryKind kind) {
  return kind == MemoryKind::StreamOrdered || kind == MemoryKind::Graph;
}

struct PointerInfo {
  uint64_t base = 0;
  uint64_t sizeBytes = 0;  // Zero if the memory is valid but its bounds are unclear.
  uint64_t bufferId = 0;   // Tells apart two allocations that had the same address.
  MemoryKind kind = MemoryKind::Device;
  const void* pool = nullptr;       // The cudaMemPool_t of stream-ordered memory.
  abi::AddressRange reservation{};  // Around a mapping.
};

// What a graph's nodes allocate, free and copy, those of its child graphs included.
struct GraphMemoryUse {
  struct Node {
    abi::AddressRange range;     // Of a free, only the beginning.
    const void* node = nullptr;  // Null in a child graph.
  };
  struct Edge {
    const void* from;
    const void* to;
  };

  std::vector<Node> allocations;
  std::vector<Node> frees;
  std::vector<uint64_t> copied;  // The pointers on both sides.
  std::vector<Edge> edges;       // Left out if nothing is freed.
};

struct DeviceProperties {
  int ordinal = 0;
  uint64_t memoryBytes = 0;
  bool readsPageableMemory = false;
  uint32_t multiprocessors = 1;
  uint32_t threadsPerMultiprocessor = 2048;
  uint32_t maxThreadsPerBlock = 1024;
  std::array<uint32_t, 3> maxBlock{1024, 1024, 64};
  std::array<uint32_t, 3> maxGrid{0x7fffffff, 65535, 65535};
  uint32_t registersPerBlock = 65536;
  uint32_t sharedBytesPerBlock = 48 << 10;
  uint32_t sharedBytesWithOptIn = 48 << 10;
  uint32_t computeCapability = 0;  // 90 for sm_90.
};

// One kernel, as each API's launch functions take it. Both are null if there is none.
struct Function {
  const void* runtime = nullptr;
  const void* driver = nullptr;

  explicit operator bool() const { return driver != nullptr; }
  [[nodiscard]] const void* handle(Api api) const { return api == Api::Runtime ? runtime : driver; }
};

struct FunctionAttributes {
  uint32_t maxThreadsPerBlock = 1024;
  uint32_t registers = 0;
  uint32_t staticSharedBytes = 0;
  uint32_t maxDynamicSharedBytes = 48 << 10;
  uint32_t ptxArchitecture = 0;  // 90 for compute_90.
  uint32_t binaryArchitecture = 0;
};

// Device code as it is loaded in one context: a CUmodule, with its CUlibrary if it has one.
struct Image {
  const void* module = nullptr;
  const void* library = nullptr;
};

struct FoundKernel {
  Function function;
  Image image;
  std::string name;  // Mangled.
};

// A kernel node of a graph, or of one of its child graphs.
struct KernelNode {
  const void* node = nullptr;
  const void* kernel = nullptr;   // As the driver's launches take it. Null for a node whose kernels
  const void* context = nullptr;  // we cannot list. A CUcontext.
  void** params = nullptr;        // Until the node is changed.
  std::span<std::byte> packedParams;  // In their place, if it was made with `extra`.
  proof::LaunchShape shape{};
  bool isCooperative = false;
  // The host can change it in an executable graph, and the device cannot.
  bool isPatchable = false;
  bool mayBeLent = false;  // The program can get at its parameters by a call that we do not see.
};

// Zeroed host memory that the device can reach. It stays readable until the Device is destroyed,
// whatever becomes of the context.
struct MappedMemory {
  std::byte* host = nullptr;  // Null if there was none to be had.
  uint64_t device = 0;
};

// `height` rows of `widthBytes`, `pitchBytes` apart.
struct Rows {
  uint64_t address = 0;
  uint64_t widthBytes = 0;
  uint64_t height = 1;
  uint64_t pitchBytes = 0;
};

// What a texture or a surface is made of: an array, or a range of memory.
struct TextureMemory {
  const void* array = nullptr;
  uint64_t address = 0;
  uint64_t sizeBytes = 0;
  uint64_t elementBytes = 0;  // Zero unless it is linear, and its elements are whole bytes.
};

enum class Limit : uint8_t { StackBytes, HeapBytes };
using EventHandle = void*;

// One context. It need not be current. Once it is gone, every call fails without harm.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  // False once the context has been reset or destroyed. One that a kernel killed still exists.
  [[nodiscard]] virtual bool exists() const = 0;
  // Whether its kernels can reach this memory of another device.
  virtual bool hasPeerAccessTo(uint64_t /*address*/) { return false; }
  // The pool that an allocation from `named`, or from none, comes from. Null for the default one.
  virtual const void* customPool(const void* named) = 0;

  // The sanitizer's own memory, which goes with the context. Zero if there is none left.
  virtual uint64_t allocate(uint64_t sizeBytes) = 0;
  virtual MappedMemory allocateMapped(uint64_t sizeBytes) = 0;
  // Holds memory back from a program that takes all there is: some that `allocate` falls back on,
  // and some for the driver to load our larger code into.
  virtual void setAside(uint64_t /*dataBytes*/, uint64_t /*codeBytes*/) {}
  virtual bool hasLessFreeThan(uint64_t /*sizeBytes*/) { return false; }
  // May wait for the device. False if it is gone already.
  virtual bool giveUpRoomForCode() { return false; }

  // These run in order on a private stream. `upload` is done with its source on return. `download`
  // and `finishCopies` wait for all that came before.
  virtual Status upload(uint64_t destination, std::span<const std::byte> source) = 0;
  virtual Status fill(uint64_t destination, uint8_t value, uint64_t sizeBytes) = 0;
  virtual Status download(std::span<std::byte> destination, uint64_t source) = 0;
  virtual Status finishCopies() = 0;
  // Zero if it is no stream of CUDA's.
  [[nodiscard]] virtual StreamHandle privateStream() const { return 0; }
  // Streams share a few hardware queues, so the private one may be stuck behind a kernel that waits
  // for the caller. This gives kNotReady if time runs out.
  virtual Status finishCopiesFor(std::chrono::microseconds limit) = 0;

  // These join the program's work on one of its streams.
  virtual Status waitForCopiesInStream(StreamHandle stream) = 0;
  virtual Status writeInStream(uint64_t destination, uint64_t value, StreamHandle stream) = 0;
  virtual Status fillInStream(const Rows& rows, uint8_t value, StreamHandle stream) = 0;
  virtual Status copyInStream(uint64_t destination, uint64_t source, uint64_t sizeBytes,
                              StreamHandle stream) = 0;
  // `mapped` is a part of some MappedMemory.
  virtual Status downloadInStream(std::span<std::byte> /*mapped*/, uint64_t /*source*/,
                                  StreamHandle /*stream*/) {
    return kInvalidValue;
  }

  // Frees an allocation of the program's that was held in quarantine. Stream-ordered memory is
  // freed in `stream`, or at once if that is zero; the other kinds may wait for the device.
  virtual Status release(uint64_t base, MemoryKind kind, StreamHandle stream) = 0;

  // Waits for all of the program's work, beside any capture.
  virtual Status synchronize() = 0;
  // The same, but fails during the captures that make cudaFree fail.
  virtual Status synchronizeAsFreeDoes() { return synchronize(); }
  // The same, and quicker, but invalidates every open capture.
  virtual Status synchronizeContext() { return synchronize(); }
  // Gives kNotReady if time runs out. Invalidates every open capture.
  virtual Status synchronizeFor(std::chrono::milliseconds limit) = 0;
  virtual Status synchronizeStream(StreamHandle stream) = 0;
  // kSuccess if the stream has nothing left to do, kNotReady if it has, or an error, as for a
  // stream that a capture keeps from being asked.
  virtual Status queryStream(StreamHandle stream) = 0;

  // Null on failure. queryEvent answers like queryStream.
  virtual EventHandle recordEvent(StreamHandle stream) = 0;
  virtual Status queryEvent(EventHandle event) = 0;
  virtual void releaseEvent(EventHandle event) = 0;

  // Compiles PTX of ours, which goes with the context. Null on failure.
  virtual Image loadImage(std::string_view /*ptx*/) { return {}; }
  // Also loads the function, so that its first launch has nothing to wait for.
  virtual Function findFunction(const Image& image, const std::string& name) = 0;
  virtual std::optional<abi::AddressRange> findGlobal(const Image& image,
                                                      const std::string& name) = 0;
  // Mangled. Loads none of them.
  virtual std::vector<std::string> kernelNames(const Image& image) = 0;
  virtual FunctionAttributes attributes(const Function& function) = 0;
  // For a kernel that has no description.
  virtual std::vector<abi::ParamInfo> parameters(const Function& /*function*/) { return {}; }
  // Gives `to` whatever cudaFuncSetAttribute has set on `from`.
  virtual void copySettings(const Function& from, const Function& to) = 0;
  // How many such blocks fit on one multiprocessor.
  virtual uint32_t occupancy(const Function& function, uint32_t threads,
                             uint32_t dynamicSharedBytes) = 0;
  // A quicker way than cudaLaunchKernel, for a thread on which this context is current. If it gives
  // false, nothing ran and cudart's last error is as it was.
  virtual bool launchDirectly(const Function& /*function*/, const proof::LaunchShape& /*shape*/,
                              StreamHandle /*stream*/, void** /*params*/) {
    return false;
  }

  // Whether it has tensor maps, and encodes them as we read them. `address` is any of its memory.
  virtual bool hasKnownTensorMaps(uint64_t /*address*/) { return false; }
  // For a key as in abi::BadTexture.
  virtual std::optional<TextureMemory> describeTexture(uint64_t /*key*/) { return std::nullopt; }

  virtual uint64_t limit(Limit which) = 0;
  virtual Status setLimit(Limit which, uint64_t value) = 0;
};

// `caller` is the translation unit that made the program's call; its cudart is the one to use.
class Backend {
 public:
  virtual ~Backend() = default;

  // The function that does the work of `api`, spelt as in abi::CallSite, or null for the one that
  // the program is linked to. Asked once for each name. Interceptors wrap the answer.
  virtual void* resolve(const char* api) = 0;

  // Whether the program's own cudart, driver and CUDA libraries work. If not, a call that resolves
  // to null stops the program with a message.
  [[nodiscard]] virtual bool hasCudaBehindIt() const { return true; }

  // Told of every checked translation unit, those loaded before the backend included.
  virtual void addModule(const abi::HostModule& /*module*/) {}
  virtual void removeModule(const abi::HostModule& /*module*/) {}
  // Whether device code can reach no memory but what interceptors and images tell core of.
  [[nodiscard]] virtual bool hasNoOtherMemory() const { return false; }

  // The calling thread's context, or zero. As cheap as a function call.
  virtual ContextId currentContext() = 0;
  // Zero unless the handle is a CUcontext that exists.
  virtual ContextId contextNamed(const void* /*handle*/) { return 0; }
  // Makes the stream's context current if another is, until leaveContext. Returns whether it did.
  virtual bool enterContextOf(StreamHandle /*stream*/) { return false; }
  virtual bool enterContext(const void* /*handle*/) { return false; }
  virtual void leaveContext() {}
  // Opens the current context. Called once for each.
  virtual std::unique_ptr<Device> openDevice() = 0;

  // For a host stub, a cudaKernel_t or a CUfunction. Like a launch, it makes a context current.
  virtual std::optional<FoundKernel> findKernel(const void* handle, Api api,
                                                const abi::HostModule* caller) = 0;
  // Where a __device__ or __constant__ variable is, given its host shadow.
  virtual std::optional<abi::AddressRange> findSymbol(const void* symbol,
                                                      const abi::HostModule* caller) = 0;
  // Nothing for an address that is in no allocation, as far as the driver knows.
  virtual std::optional<PointerInfo> queryPointer(uint64_t address) = 0;
  virtual StreamInfo describeStream(StreamHandle stream) = 0;
  virtual GraphMemoryUse describeGraph(const void* graph) = 0;
  virtual std::vector<KernelNode> kernelNodesOf(const void* graph) = 0;
  // Gives the node another kernel, with these parameters: in `exec`, or if that is null in its
  // graph.
  virtual Status changeNode(const KernelNode& node, const void* exec) = 0;
  virtual void destroyGraph(const void* graph) = 0;

  // Keeps allocations away from addresses that are free, and takes no memory for it. Gives the
  // range that it took, which may be rounded outwards, or nothing if any of that is in use.
  virtual std::optional<abi::AddressRange> reserveAddresses(abi::AddressRange range) = 0;
  virtual void releaseAddresses(abi::AddressRange range) = 0;

  // cudaPeekAtLastError and cudaGetLastError.
  virtual Status peekLastError(const abi::HostModule* caller) = 0;
  virtual void clearLastError(const abi::HostModule* caller) = 0;
  // "cudaErrorInvalidValue (invalid argument)"
  virtual std::string describeError(Status status, Api api, const abi::HostModule* caller) = 0;
};

// Of every thread that the sanitizer or a backend starts. They keep no process alive.
inline constexpr char kThreadName[] = "cudamem";

// What a backend in a library of its own gets from the runtime. Any thread may call the functions.
struct BackendHost {
  const Options* options;
  void (*report)(const Finding& finding);
  // Reports the findings made so far, says that `what` cannot run at `stack`, and ends the process
  // with kUnsupportedStatus.
  void (*refuse)(const std::string& what, const Stack& stack);
};

// lib/libcudamem_cpu.so exports a BackendFactory under this name. Its result is never destroyed.
inline constexpr char kBackendFactorySymbol[] = "cudamem_create_backend";
using BackendFactory = Backend* (*)(const BackendHost& host);

}  // namespace cudamem::core
