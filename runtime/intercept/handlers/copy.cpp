// Copies, sets and the other calls that name a range of memory.

#include <vector>

#include "intercept/handlers/copy_check.h"

namespace cudamem::intercept {
namespace {

constexpr auto kCopyPeer = [](auto call, auto to, auto toDevice, auto from, auto fromDevice,
                              size_t sizeBytes, auto... rest) {
  const Copy copy{{.pointer = toAddress(to), .widthBytes = sizeBytes},
                  {.pointer = toAddress(from), .widthBytes = sizeBytes},
                  Direction::DeviceToDevice};
  const auto real = [&](How how) {
    return call(unless(how, to), toDevice, from, fromDevice, sizeBytes, rest...);
  };
  return InStream::check(call, copy, real, rest...);
};

constexpr auto kCopy2D = [](auto call, void* to, size_t toPitch, const void* from, size_t fromPitch,
                            size_t widthBytes, size_t height, auto... rest) {
  Copy copy{{toAddress(to), 0, widthBytes, height, toPitch},
            {toAddress(from), 0, widthBytes, height, fromPitch}};
  copy.to.variableBytes = variableBytesAt(call, 0);
  copy.from.variableBytes = variableBytesAt(call, 2);
  const auto real = [&](How how) {
    return call(unless(how, to), toPitch, from, fromPitch, widthBytes, height, rest...);
  };
  return InStream::check(call, copy, real, rest...);
};

constexpr auto kCopyFromArray = [](auto call, void* to, size_t pitchBytes, cudaArray_const_t array,
                                   size_t x, size_t y, size_t widthBytes, size_t height,
                                   auto... rest) {
  const auto real = [&](How how) {
    return call(unless(how, to), pitchBytes, array, x, y, widthBytes, height, rest...);
  };
  return InStream::check(call, {.to = {toAddress(to), 0, widthBytes, height, pitchBytes}}, real,
                         rest...);
};

constexpr auto kCopyToArray = [](auto call, cudaArray_t array, size_t x, size_t y, const void* from,
                                 size_t pitchBytes, size_t widthBytes, size_t height,
                                 auto... rest) {
  const auto real = [&](How how) {
    return call(array, x, y, unless(how, from), pitchBytes, widthBytes, height, rest...);
  };
  return InStream::check(call, {.from = {toAddress(from), 0, widthBytes, height, pitchBytes}}, real,
                         rest...);
};

constexpr auto kCopyBytesToArray = [](auto call, CUarray array, size_t offsetBytes, auto from,
                                      size_t sizeBytes, auto... stream) {
  const auto real = [&](How how) {
    return call(array, offsetBytes, unless(how, from), sizeBytes, stream...);
  };
  return InStream::check(call, {.from = {toAddress(from), 0, sizeBytes}}, real, stream...);
};

constexpr auto kCopyBytesFromArray = [](auto call, auto to, CUarray array, size_t offsetBytes,
                                        size_t sizeBytes, auto... stream) {
  const auto real = [&](How how) {
    return call(unless(how, to), array, offsetBytes, sizeBytes, stream...);
  };
  return InStream::check(call, {.to = {toAddress(to), 0, sizeBytes}}, real, stream...);
};

// `describe` gives each of the batch's operations, if it can.
template <class Call, class Describe>
Status checkBatch(const Call& call, size_t count, CUstream stream, Describe describe,
                  core::FunctionRef<Status(How)> real) {
  std::vector<Copy> copies;
  for (size_t index = 0; index < count; ++index) {
    if (const std::optional<Copy> copy = describe(index))
      copies.emplace_back(*copy).stream = call.stream(stream);
  }
  return call->copies.copy(call.host(), copies, real);
}

constexpr auto kCopyBatch = [](auto call, auto* to, auto* from, auto* sizes, size_t count,
                               auto... rest) {
  const auto describe = [&](size_t i) {
    return Copy{{toAddress(to[i]), 0, sizes[i]}, {toAddress(from[i]), 0, sizes[i]}};
  };
  return checkBatch(call, to != nullptr && from != nullptr && sizes != nullptr ? count : 0,
                    streamAmong(rest...), describe,
                    [&](How how) { return call(unless(how, to), from, sizes, count, rest...); });
};

constexpr auto kCopy3DBatch = [](auto call, size_t count, auto* operations, auto flags,
                                 CUstream stream) {
  return checkBatch(
      call, operations != nullptr ? count : 0, stream,
      [&](size_t i) { return copyOf(operations[i]); },
      [&](How how) { return call(count, unless(how, operations), flags, stream); });
};

Copy hintOn(uint64_t pointer, size_t sizeBytes) {
  return {.from = {pointer, 0, sizeBytes}, .isHint = true};
}

constexpr auto kHint = [](auto call, auto pointer, size_t sizeBytes, auto... rest) {
  const auto real = [&](How how) { return call(unless(how, pointer), sizeBytes, rest...); };
  return InStream::check(call, hintOn(toAddress(pointer), sizeBytes), real, rest...);
};

constexpr auto kHintBatch = [](auto call, auto* pointers, size_t* sizes, size_t count,
                               auto... rest) {
  return checkBatch(
      call, pointers != nullptr && sizes != nullptr ? count : 0, streamAmong(rest...),
      [&](size_t i) { return hintOn(toAddress(pointers[i]), sizes[i]); },
      [&](How how) { return call(unless(how, pointers), sizes, count, rest...); });
};

constexpr auto kWriteValue = [](auto call, CUstream stream, CUdeviceptr to, auto value,
                                unsigned flags) {
  const auto real = [&](How how) { return call(stream, unless(how, to), value, flags); };
  return InStream::check(call, setOf({to, 0, sizeof value}), real, stream);
};

// cudaMemset takes a byte as an int. The driver's sets take elements of their value's size.
template <class Value>
uint64_t bytesOf(size_t count) {
  constexpr uint64_t kElementBytes = std::is_same_v<Value, int> ? 1 : sizeof(Value);
  return count > ~uint64_t{0} / kElementBytes ? ~uint64_t{0} : count * kElementBytes;
}

constexpr auto kSet = [](auto call, auto to, auto value, size_t count, auto... stream) {
  const auto real = [&](How how) { return call(unless(how, to), value, count, stream...); };
  return InStream::check(call, setOf({toAddress(to), 0, bytesOf<decltype(value)>(count)}), real,
                         stream...);
};

constexpr auto kSet2D = [](auto call, auto to, size_t pitchBytes, auto value, size_t width,
                           size_t height, auto... stream) {
  const Region region{toAddress(to), 0, bytesOf<decltype(value)>(width), height, pitchBytes};
  const auto real = [&](How how) {
    return call(unless(how, to), pitchBytes, value, width, height, stream...);
  };
  return InStream::check(call, setOf(region), real, stream...);
};

constexpr auto kSet3D = [](auto call, cudaPitchedPtr to, int value, cudaExtent extent,
                           auto... stream) {
  const Region region = regionOf(to, {}, extent);
  const auto real = [&](How how) {
    to.ptr = unless(how, to.ptr);
    return call(to, value, extent, stream...);
  };
  return InStream::check(call, setOf(region), real, stream...);
};

}  // namespace

// Each of these comes with and without a stream.
#define CUDAMEM_INTERCEPT_BOTH(api, ...) \
  CUDAMEM_INTERCEPT(api, __VA_ARGS__), CUDAMEM_INTERCEPT(api##Async, __VA_ARGS__)

std::span<const Interceptor> copyInterceptors() {
  static const Interceptor kRows[] = {
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy, kCopy<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy, kCopy<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyHtoD, kCopy<InStream, Direction::HostToDevice>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyDtoH, kCopy<InStream, Direction::DeviceToHost>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyDtoD, kCopy<InStream, Direction::DeviceToDevice>),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpyPeer, kCopyPeer),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyPeer, kCopyPeer),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy2D, kCopy2D),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy3D, kCopyDescribed<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy3DPeer, kCopyDescribed<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy2D, kCopyDescribed<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy3D, kCopyDescribed<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpy3DPeer, kCopyDescribed<InStream>),
      CUDAMEM_INTERCEPT(cuMemcpy2DUnaligned, kCopyDescribed<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpyToSymbol, kCopyToSymbol<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpyFromSymbol, kCopyFromSymbol<InStream>),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy2DToArray, kCopyToArray),
      CUDAMEM_INTERCEPT_BOTH(cudaMemcpy2DFromArray, kCopyFromArray),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyHtoA, kCopyBytesToArray),
      CUDAMEM_INTERCEPT(cuMemcpyDtoA, kCopyBytesToArray),
      CUDAMEM_INTERCEPT_BOTH(cuMemcpyAtoH, kCopyBytesFromArray),
      CUDAMEM_INTERCEPT(cuMemcpyAtoD, kCopyBytesFromArray),
      CUDAMEM_INTERCEPT(cudaMemcpyBatchAsync, kCopyBatch),
      CUDAMEM_INTERCEPT(cuMemcpyBatchAsync, kCopyBatch),
      CUDAMEM_INTERCEPT(cudaMemcpy3DBatchAsync, kCopy3DBatch),
      CUDAMEM_INTERCEPT(cuMemcpy3DBatchAsync, kCopy3DBatch),

      CUDAMEM_INTERCEPT_BOTH(cudaMemset, kSet),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD8, kSet),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD16, kSet),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD32, kSet),
      CUDAMEM_INTERCEPT_BOTH(cudaMemset2D, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD2D8, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD2D16, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cuMemsetD2D32, kSet2D),
      CUDAMEM_INTERCEPT_BOTH(cudaMemset3D, kSet3D),
      CUDAMEM_INTERCEPT(cuStreamWriteValue32, kWriteValue),
      CUDAMEM_INTERCEPT(cuStreamWriteValue64, kWriteValue),

      CUDAMEM_INTERCEPT(cudaMemAdvise, kHint),
      CUDAMEM_INTERCEPT(cuMemAdvise, kHint),
      CUDAMEM_INTERCEPT(cudaMemPrefetchAsync, kHint),
      CUDAMEM_INTERCEPT(cuMemPrefetchAsync, kHint),
      CUDAMEM_INTERCEPT(cudaMemPrefetchBatchAsync, kHintBatch),
      CUDAMEM_INTERCEPT(cuMemPrefetchBatchAsync, kHintBatch),
      CUDAMEM_INTERCEPT(cudaMemDiscardBatchAsync, kHintBatch),
      CUDAMEM_INTERCEPT(cuMemDiscardBatchAsync, kHintBatch),
      CUDAMEM_INTERCEPT(cudaMemDiscardAndPrefetchBatchAsync, kHintBatch),
      CUDAMEM_INTERCEPT(cuMemDiscardAndPrefetchBatchAsync, kHintBatch),
  };
  return kRows;
}

}  // namespace cudamem::intercept
