// Copies and sets, and the variables that they can name.
#include <cstring>

#include "cpu/api/context.h"
#include "cpu/api/operations.h"
#include "cpu/api/table.h"

namespace cudamem::cpu {
namespace {

// One end of a copy.
struct Side {
  std::byte* start;
  size_t pitchBytes;
  size_t layerBytes;

  [[nodiscard]] std::byte* row(size_t y, size_t z) const {
    return start + y * pitchBytes + z * layerBytes;
  }
};

Side sideOf(const cudaPitchedPtr& memory, const cudaPos& position = {}) {
  Side side{static_cast<std::byte*>(memory.ptr), memory.pitch, memory.pitch * memory.ysize};
  if (side.start != nullptr) side.start = side.row(position.y, position.z) + position.x;
  return side;
}

bool isEmpty(const cudaExtent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

template <class Visit>
void forEachRow(const cudaExtent& extent, Visit visit) {
  for (size_t z = 0; z < extent.depth && extent.width != 0; ++z) {
    for (size_t y = 0; y < extent.height; ++y) visit(y, z);
  }
}

enum class Location : uint8_t { Invalid, Pageable, Pinned, Device };

Location locate(const Side& side, const cudaExtent& extent) {
  using Wide = unsigned __int128;
  const Wide spanBytes = Wide{side.layerBytes} * (extent.depth - 1) +
                         Wide{side.pitchBytes} * (extent.height - 1) + extent.width;
  const uint64_t address = addressOf(side.start);
  Memory& memory = machine().memory;
  const std::optional<core::PointerInfo> block = memory.find(address);
  if (!block) {
    const bool isHosts = address >= abi::kNullPageBytes && !memory.global().contains(address);
    return isHosts ? Location::Pageable : Location::Invalid;
  }
  if (spanBytes > block->base + block->sizeBytes - address) return Location::Invalid;
  const bool isPinned =
      block->kind == core::MemoryKind::Pinned || block->kind == core::MemoryKind::Registered;
  return isPinned ? Location::Pinned : Location::Device;
}

struct Copy {
  Side to;
  Side from;
  cudaExtent extent;
  cudaMemcpyKind kind;

  [[nodiscard]] cudaError_t check() const {
    if (static_cast<unsigned>(kind) > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (isEmpty(extent)) return cudaSuccess;
    if (extent.width > std::min(to.pitchBytes, from.pitchBytes)) return cudaErrorInvalidPitchValue;
    const auto suits = [&](const Side& side, cudaMemcpyKind needsDevice) {
      const Location location = locate(side, extent);
      return location == Location::Pageable
                 ? kind != needsDevice && kind != cudaMemcpyDeviceToDevice
                 : location != Location::Invalid;
    };
    return suits(to, cudaMemcpyHostToDevice) && suits(from, cudaMemcpyDeviceToHost)
               ? cudaSuccess
               : cudaErrorInvalidValue;
  }

  void operator()() const {
    forEachRow(extent, [&](size_t y, size_t z) {
      std::memmove(to.row(y, z), from.row(y, z), extent.width);
    });
  }
};

Copy copyOf(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t widthBytes,
            size_t height, cudaMemcpyKind kind) {
  return {sideOf({to, toPitch}),
          sideOf({const_cast<void*>(from), fromPitch}),
          {widthBytes, height, 1},
          kind};
}

Copy copyOf(void* to, const void* from, size_t sizeBytes, cudaMemcpyKind kind) {
  return copyOf(to, sizeBytes, from, sizeBytes, sizeBytes, 1, kind);
}

Copy copyOf(const cudaMemcpy3DParms& params) {
  return {sideOf(params.dstPtr, params.dstPos), sideOf(params.srcPtr, params.srcPos), params.extent,
          params.kind};
}

// The host may change pageable memory as soon as the call returns.
Work stage(Copy copy) {
  const size_t layerBytes = copy.extent.width * copy.extent.height;
  auto buffer = std::make_shared<std::vector<std::byte>>(layerBytes * copy.extent.depth);
  const Side staged{buffer->data(), copy.extent.width, layerBytes};
  Copy{staged, copy.from, copy.extent}();
  copy.from = staged;
  return [copy, buffer] { copy(); };
}

// With a stream among the arguments, the call is one of the asynchronous ones.
template <class... OptionalStream>
cudaError_t perform(const Copy& copy, OptionalStream... given) {
  const cudaStream_t handle{given...};
  const std::shared_ptr<Stream> stream = context().stream(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  if (const cudaError_t status = copy.check(); status != cudaSuccess || isEmpty(copy.extent)) {
    return status;
  }
  const Location to = locate(copy.to, copy.extent);
  const Location from = locate(copy.from, copy.extent);
  const bool isCaptured = stream->capture() != nullptr;
  const bool waits = sizeof...(given) != 0 ? to == Location::Pageable && !isCaptured
                                           : to != Location::Device || from != Location::Device;
  const bool isStaged = from == Location::Pageable && !waits && !isCaptured;
  const cudaError_t status =
      context().submit(handle, cudaGraphNodeTypeMemcpy, isStaged ? stage(copy) : copy);
  return waits && status == cudaSuccess ? context().waitForStream(handle) : status;
}

constexpr auto kCopy = [](void* to, const void* from, size_t sizeBytes, cudaMemcpyKind kind,
                          auto... stream) {
  return perform(copyOf(to, from, sizeBytes, kind), stream...);
};

constexpr auto kCopyBatch = [](auto* to, auto* from, auto* sizes, size_t count,
                               auto* /*attributes*/, size_t* /*firstUses*/,
                               size_t /*attributeCount*/, cudaStream_t stream) {
  cudaError_t status =
      to != nullptr && from != nullptr && sizes != nullptr ? cudaSuccess : cudaErrorInvalidValue;
  for (size_t i = 0; i < count && status == cudaSuccess; ++i)
    status = kCopy(to[i], from[i], sizes[i], cudaMemcpyDefault, stream);
  return status;
};

constexpr auto kCopyPeer = [](void* to, int toDevice, const void* from, int fromDevice,
                              size_t sizeBytes, auto... stream) {
  if (toDevice != 0 || fromDevice != 0) return cudaErrorInvalidDevice;
  return kCopy(to, from, sizeBytes, cudaMemcpyDeviceToDevice, stream...);
};

constexpr auto kCopy2D = [](void* to, size_t toPitch, const void* from, size_t fromPitch,
                            size_t widthBytes, size_t height, cudaMemcpyKind kind, auto... stream) {
  return perform(copyOf(to, toPitch, from, fromPitch, widthBytes, height, kind), stream...);
};

constexpr auto kCopy3D = [](const cudaMemcpy3DParms* params, auto... stream) {
  return params != nullptr ? perform(copyOf(*params), stream...) : cudaErrorInvalidValue;
};

template <class Use>
cudaError_t withVariable(const void* symbol, size_t offsetBytes, size_t sizeBytes, Use use) {
  const std::optional<abi::AddressRange> range = context().modules.variable(symbol);
  if (!range) return cudaErrorInvalidSymbol;
  const uint64_t variableBytes = range->end - range->begin;
  if (offsetBytes > variableBytes || sizeBytes > variableBytes - offsetBytes) {
    return cudaErrorInvalidValue;
  }
  return use(pointerTo(range->begin + offsetBytes), variableBytes);
}

constexpr auto kCopyToSymbol = [](const void* symbol, const void* from, size_t sizeBytes,
                                  size_t offsetBytes, cudaMemcpyKind kind, auto... stream) {
  if (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyHostToHost) {
    return cudaErrorInvalidMemcpyDirection;
  }
  return withVariable(symbol, offsetBytes, sizeBytes, [&](void* to, size_t) {
    return kCopy(to, from, sizeBytes, kind, stream...);
  });
};

constexpr auto kCopyFromSymbol = [](void* to, const void* symbol, size_t sizeBytes,
                                    size_t offsetBytes, cudaMemcpyKind kind, auto... stream) {
  if (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyHostToHost) {
    return cudaErrorInvalidMemcpyDirection;
  }
  return withVariable(symbol, offsetBytes, sizeBytes, [&](void* from, size_t) {
    return kCopy(to, from, sizeBytes, kind, stream...);
  });
};

constexpr auto kSymbolAddress = [](void** out, const void* symbol) {
  return withVariable(symbol, 0, 0, [&](void* start, size_t) { return answer(out, start); });
};

constexpr auto kSymbolSize = [](size_t* out, const void* symbol) {
  return withVariable(symbol, 0, 0,
                      [&](void*, size_t sizeBytes) { return answer(out, sizeBytes); });
};

Prepared prepareFill(const Side& side, cudaExtent extent, uint32_t value, size_t elementBytes) {
  if (isEmpty(extent)) return {};
  const bool rowsOverlap = extent.height > 1 && extent.width > side.pitchBytes;
  if (rowsOverlap || locate(side, extent) < Location::Pinned) return {cudaErrorInvalidValue};
  return {cudaSuccess, [=] {
            forEachRow(extent, [&](size_t y, size_t z) {
              std::byte* row = side.row(y, z);
              if (elementBytes == 1) {
                std::memset(row, static_cast<int>(value), extent.width);
                return;
              }
              for (size_t x = 0; x < extent.width; x += elementBytes) {
                std::memcpy(row + x, &value, elementBytes);
              }
            });
          }};
}

// Only a set of memory that the host can see makes it wait.
constexpr auto kSet3D = [](cudaPitchedPtr memory, int value, cudaExtent extent, auto... given) {
  const cudaStream_t stream{given...};
  Prepared set = prepareFill(sideOf(memory), extent, value, 1);
  if (!set.work) return set.status;
  const cudaError_t status = context().submit(stream, cudaGraphNodeTypeMemset, std::move(set.work));
  const std::optional<core::PointerInfo> block = machine().memory.find(addressOf(memory.ptr));
  const bool waits = sizeof...(given) == 0 && block &&
                     (block->kind == core::MemoryKind::Managed ||
                      locate(sideOf(memory), extent) == Location::Pinned);
  return waits && status == cudaSuccess ? context().waitForStream(stream) : status;
};

constexpr auto kSet2D = [](void* start, size_t pitchBytes, int value, size_t widthBytes,
                           size_t height, auto... stream) {
  return kSet3D({start, pitchBytes}, value, {widthBytes, height, 1}, stream...);
};

constexpr auto kSet = [](void* start, int value, size_t sizeBytes, auto... stream) {
  return kSet2D(start, sizeBytes, value, sizeBytes, 1, stream...);
};

}  // namespace

Prepared prepareCopy(const cudaMemcpy3DParms& params) {
  return {copyOf(params).check(), copyOf(params)};
}

Prepared prepareCopy(void* to, const void* from, size_t sizeBytes, cudaMemcpyKind kind) {
  const Copy copy = copyOf(to, from, sizeBytes, kind);
  return {copy.check(), copy};
}

std::vector<uint64_t> pointersCopiedBy(const Work& work) {
  const auto* copy = work.target<Copy>();
  if (copy == nullptr) return {};
  return {addressOf(copy->from.start), addressOf(copy->to.start)};
}

Prepared prepareSet(const cudaMemsetParams& params) {
  const size_t elementBytes = params.elementSize;
  size_t widthBytes = 0;
  if ((elementBytes != 1 && elementBytes != 2 && elementBytes != 4) ||
      __builtin_mul_overflow(params.width, elementBytes, &widthBytes)) {
    return {cudaErrorInvalidValue};
  }
  return prepareFill(sideOf({params.dst, params.pitch}), {widthBytes, params.height, 1},
                     params.value, elementBytes);
}

std::span<const ApiRow> copyFunctions() {
  static const ApiRow kRows[] = {
      CUDAMEM_API(cudaMemcpy, kCopy),
      CUDAMEM_API(cudaMemcpyAsync, kCopy),
      CUDAMEM_API(cudaMemcpyBatchAsync, kCopyBatch),
      CUDAMEM_API(cudaMemcpyPeer, kCopyPeer),
      CUDAMEM_API(cudaMemcpyPeerAsync, kCopyPeer),
      CUDAMEM_API(cudaMemcpy2D, kCopy2D),
      CUDAMEM_API(cudaMemcpy2DAsync, kCopy2D),
      CUDAMEM_API(cudaMemcpy3D, kCopy3D),
      CUDAMEM_API(cudaMemcpy3DAsync, kCopy3D),
      CUDAMEM_API(cudaMemcpyToSymbol, kCopyToSymbol),
      CUDAMEM_API(cudaMemcpyToSymbolAsync, kCopyToSymbol),
      CUDAMEM_API(cudaMemcpyFromSymbol, kCopyFromSymbol),
      CUDAMEM_API(cudaMemcpyFromSymbolAsync, kCopyFromSymbol),
      CUDAMEM_API(cudaGetSymbolAddress, kSymbolAddress),
      CUDAMEM_API(cudaGetSymbolSize, kSymbolSize),
      CUDAMEM_API(cudaMemset, kSet),
      CUDAMEM_API(cudaMemsetAsync, kSet),
      CUDAMEM_API(cudaMemset2D, kSet2D),
      CUDAMEM_API(cudaMemset2DAsync, kSet2D),
      CUDAMEM_API(cudaMemset3D, kSet3D),
      CUDAMEM_API(cudaMemset3DAsync, kSet3D),
  };
  return kRows;
}

}  // namespace cudamem::cpu
