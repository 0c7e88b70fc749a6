// Copies and sets.
#include <type_traits>

#include "intercept/interceptor.h"

namespace cudamem::intercept {
namespace {

using core::Copy;
using core::Direction;
using core::Region;
using How = core::CopyChecker::How;

Direction directionAmong(Direction implied) { return implied; }
template <class First, class... Rest>
Direction directionAmong(Direction implied, First first, Rest... rest) {
  if constexpr (std::is_same_v<First, cudaMemcpyKind>) {
    return static_cast<unsigned>(first) <= cudaMemcpyDefault ? static_cast<Direction>(first)
                                                             : implied;
  } else {
    return directionAmong(implied, rest...);
  }
}

template <class Pointer>
Pointer unless(How how, Pointer pointer) {
  return how == How::Sabotaged ? Pointer{} : pointer;
}

// `rest` are the call's last arguments, which hold its direction and stream if it has them.
template <class Call, class... Rest>
Status check(const Call& call, Copy copy, core::FunctionRef<Status(How)> real, Rest... rest) {
  copy.direction = directionAmong(copy.direction, rest...);
  copy.stream = call.stream(streamAmong(rest...));
  const auto checked = [&] { return call->copies.copy(call.host(), copy, real); };
  const bool mayWait = !kHasStream<Rest...> && !copy.from.empty();
  return mayWait ? call->waiter.mayWaitForStream(copy.stream, checked) : checked();
}

template <Direction Implied>
constexpr auto kCopy = [](auto call, auto to, auto from, size_t sizeBytes, auto... rest) {
  const Copy copy{{.pointer = toAddress(to), .widthBytes = sizeBytes},
                  {.pointer = toAddress(from), .widthBytes = sizeBytes},
                  Implied};
  return check(
      call, copy, [&](How how) { return call(unless(how, to), from, sizeBytes, rest...); },
      rest...);
};

constexpr auto kCopyPeer = [](auto call, auto to, auto toDevice, auto from, auto fromDevice,
                              size_t sizeBytes, auto... rest) {
  const Copy copy{{.pointer = toAddress(to), .widthBytes = sizeBytes},
                  {.pointer = toAddress(from), .widthBytes = sizeBytes},
                  Direction::DeviceToDevice};
  const auto real = [&](How how) {
    return call(unless(how, to), toDevice, from, fromDevice, sizeBytes, rest...);
  };
  return check(call, copy, real, rest...);
};

constexpr auto kCopy2D = [](auto call, void* to, size_t toPitch, const void* from, size_t fromPitch,
                            size_t widthBytes, size_t height, auto... rest) {
  const Copy copy{{toAddress(to), 0, widthBytes, height, toPitch},
                  {toAddress(from), 0, widthBytes, height, fromPitch}};
  const auto real = [&](How how) {
    return call(unless(how, to), toPitch, from, fromPitch, widthBytes, height, rest...);
  };
  return check(call, copy, real, rest...);
};

Region regionOf(const cudaPitchedPtr& memory, const cudaPos& at, const cudaExtent& extent) {
  const uint64_t layerBytes = memory.pitch * memory.ysize;
  return {toAddress(memory.ptr),
          at.x + at.y * memory.pitch + at.z * layerBytes,
          extent.width,
          extent.height,
          memory.pitch,
          extent.depth,
          layerBytes};
}

constexpr auto kCopy3D = [](auto call, const auto* params, auto... stream) {
  // With an array on either side, widths count its elements, whose size we do not know.
  if (params == nullptr || params->srcArray != nullptr || params->dstArray != nullptr) {
    return call(params, stream...);
  }
  Copy copy{regionOf(params->dstPtr, params->dstPos, params->extent),
            regionOf(params->srcPtr, params->srcPos, params->extent)};
  if constexpr (requires { params->kind; })
    copy.direction = directionAmong(copy.direction, params->kind);
  const auto real = [&](How how) {
    auto changed = *params;
    changed.dstPtr.ptr = unless(how, changed.dstPtr.ptr);
    return call(&changed, stream...);
  };
  return check(call, copy, real, stream...);
};

// For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
constexpr auto kDriverCopyRows = [](auto call, const auto* params, auto... stream) {
  if (params == nullptr) return call(params, stream...);
  const auto side = [&](CUmemorytype type, const void* host, CUdeviceptr device, size_t x, size_t y,
                        size_t pitchBytes) {
    if (type == CU_MEMORYTYPE_ARRAY) return Region{};
    return Region{type == CU_MEMORYTYPE_HOST ? toAddress(host) : device, x + y * pitchBytes,
                  params->WidthInBytes, params->Height, pitchBytes};
  };
  Copy copy{side(params->dstMemoryType, params->dstHost, params->dstDevice, params->dstXInBytes,
                 params->dstY, params->dstPitch),
            side(params->srcMemoryType, params->srcHost, params->srcDevice, params->srcXInBytes,
                 params->srcY, params->srcPitch)};
  if constexpr (requires { params->Depth; }) {
    const auto addLayers = [&](Region& region, size_t rows, size_t z) {
      region.depth = params->Depth;
      region.layerPitchBytes = region.pitchBytes * rows;
      region.offsetBytes += z * region.layerPitchBytes;
    };
    addLayers(copy.to, params->dstHeight, params->dstZ);
    addLayers(copy.from, params->srcHeight, params->srcZ);
  }
  const auto real = [&](How how) {
    auto changed = *params;
    if (how == How::Sabotaged) changed.dstMemoryType = CUmemorytype{};
    return call(&changed, stream...);
  };
  return check(call, copy, real, stream...);
};

constexpr auto kCopyToSymbol = [](auto call, const void* symbol, const void* from, size_t sizeBytes,
                                  size_t offsetBytes, auto... rest) {
  const Copy copy{{call->copies.locateSymbol(call.host(), symbol), offsetBytes, sizeBytes},
                  {toAddress(from), 0, sizeBytes}};
  const auto real = [&](How how) {
    return call(symbol, unless(how, from), sizeBytes, offsetBytes, rest...);
  };
  return check(call, copy, real, rest...);
};

constexpr auto kCopyFromSymbol = [](auto call, void* to, const void* symbol, size_t sizeBytes,
                                    size_t offsetBytes, auto... rest) {
  const Copy copy{{toAddress(to), 0, sizeBytes},
                  {call->copies.locateSymbol(call.host(), symbol), offsetBytes, sizeBytes}};
  const auto real = [&](How how) {
    return call(unless(how, to), symbol, sizeBytes, offsetBytes, rest...);
  };
  return check(call, copy, real, rest...);
};

constexpr auto kCopyFromArray = [](auto call, void* to, size_t pitchBytes, cudaArray_const_t array,
                                   size_t x, size_t y, size_t widthBytes, size_t height,
                                   auto... rest) {
  const auto real = [&](How how) {
    return call(unless(how, to), pitchBytes, array, x, y, widthBytes, height, rest...);
  };
  return check(call, {.to = {toAddress(to), 0, widthBytes, height, pitchBytes}}, real, rest...);
};

constexpr auto kCopyToArray = [](auto call, cudaArray_t array, size_t x, size_t y, const void* from,
                                 size_t pitchBytes, size_t widthBytes, size_t height,
                                 auto... rest) {
  const auto real = [&](How how) {
    return call(array, x, y, unless(how, from), pitchBytes, widthBytes, height, rest...);
  };
  return check(call, {.from = {toAddress(from), 0, widthBytes, height, pitchBytes}}, real, rest...);
};

// cudaMemset takes a byte as an int. The driver's sets take elements of their value's size.
template <class Value>
uint64_t bytesOf(size_t count) {
  constexpr uint64_t kElementBytes = std::is_same_v<Value, int> ? 1 : sizeof(Value);
  return count > ~uint64_t{0} / kElementBytes ? ~uint64_t{0} : count * kElementBytes;
}

Copy setOf(const Region& region) { return {.to = region, .direction = Direction::HostToDevice}; }

constexpr auto kSet = [](auto call, auto to, auto value, size_t count, auto... stream) {
  const auto real = [&](How how) { return call(unless(how, to), value, count, stream...); };
  return check(call, setOf({toAddress(to), 0, bytesOf<decltype(value)>(count)}), real, stream...);
};

constexpr auto kSet2D = [](auto call, auto to, size_t pitchBytes, auto value, size_t width,
                           size_t height, auto... stream) {
  const Region region{toAddress(to), 0, bytesOf<decltype(value)>(width), height, pitchBytes};
  const auto real = [&](How how) {
    return call(unless(how, to), pitchBytes, value, width, height, stream...);
  };
  return check(call, setOf(region), real, stream...);
};

constexpr auto kSet3D = [](auto call, cudaPitchedPtr to, int value, cudaExtent extent,
                           auto... stream) {
  const Region region = regionOf(to, {}, extent);
  const auto real = [&](How how) {
    to.ptr = unless(how, to.ptr);
    return call(to, value, extent, stream...);
  };
  return check(call, setOf(region), real, stream...);
};

}  // namespace

// Each of these comes with and without a stream.
#define CUDAMEM_INTERCEPT_BOTH(api, ...) \
  CUDAMEM_INTERCEPT(api, __VA_ARGS__), CUDAMEM_INTERCEPT(api##Async, __VA_ARGS__)

std::span<const Interceptor> copyInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy, kCopy<Direction::Inferred>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy, kCopy<Direction::Inferred>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyHtoD, kCopy<Direction::HostToDevice>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyDtoH, kCopy<Direction::DeviceToHost>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyDtoD, kCopy<Direction::DeviceToDevice>),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpyPeer, kCopyPeer),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyPeer, kCopyPeer),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy2D, kCopy2D),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy3D, kCopy3D),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy3DPeer, kCopy3D),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy2D, kDriverCopyRows),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy3D, kDriverCopyRows),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy3DPeer, kDriverCopyRows),
      CUDAMEM_INTERCEPT(cuMemcpy2DUnaligned, kDriverCopyRows),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpyToSymbol, kCopyToSymbol),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpyFromSymbol, kCopyFromSymbol),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy2DToArray, kCopyToArray),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy2DFromArray, kCopyFromArray),

      CUDAMEM_INTERCEPT_BOTH(cudaMemset, kSet),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD8, kSet),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD16, kSet),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD32, kSet),
      CUDAMEM_INTERCEPT_BOTH(cudaMemset2D, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD2D8, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD2D16, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD2D32, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cudaMemset3D, kSet3D),
  };
  return kRows;
}

}  // namespace cudamem::intercept
