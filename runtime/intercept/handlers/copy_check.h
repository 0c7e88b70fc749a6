// What the handlers of copies and sets share, whether they run now or as a graph's node.
#pragma once

#include <optional>
#include <type_traits>

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {

using core::Copy;
using core::Direction;
using core::Region;
using How = core::CopyChecker::How;

inline Direction directionAmong(Direction implied) { return implied; }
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

// Each of CUDA's structures that describe a copy or a set. Nothing if we cannot tell its extent.
std::optional<Copy> copyOf(const cudaMemcpy3DParms& params);
std::optional<Copy> copyOf(const cudaMemcpy3DPeerParms& params);
std::optional<Copy> copyOf(const cudaMemcpy3DBatchOp& params);
std::optional<Copy> copyOf(const cudaMemsetParams& params);
std::optional<Copy> copyOf(const cudaGraphNodeParams& params);
std::optional<Copy> copyOf(const CUDA_MEMCPY2D& params);
std::optional<Copy> copyOf(const CUDA_MEMCPY3D& params);
std::optional<Copy> copyOf(const CUDA_MEMCPY3D_PEER& params);
std::optional<Copy> copyOf(const CUDA_MEMCPY3D_BATCH_OP& params);
std::optional<Copy> copyOf(const CUDA_MEMSET_NODE_PARAMS& params);
std::optional<Copy> copyOf(const CUgraphNodeParams& params);

Region regionOf(const cudaPitchedPtr& memory, const cudaPos& at, const cudaExtent& extent);

inline Copy setOf(const Region& region) {
  return {.to = region, .direction = Direction::HostToDevice};
}

// The same structure, but one that CUDA refuses.
template <class Params>
Params sabotaged(Params params) {
  if constexpr (requires { params.memcpy; }) {
    if (static_cast<int>(params.type) == cudaGraphNodeTypeMemset) {
      params.memset.dst = {};
    } else {
      params.memcpy.copyParams = sabotaged(params.memcpy.copyParams);
    }
  } else if constexpr (requires { params.dstPtr; }) {
    params.dstPtr.ptr = nullptr;
  } else if constexpr (requires { params.dstMemoryType; }) {
    params.dstMemoryType = CUmemorytype{};
  } else {
    params.dst = {};
  }
  return params;
}

// Where and when a handler's copy runs.
struct InStream {
  // `rest` are the call's last arguments, which hold its direction and stream if it has them.
  template <class Call, class... Rest>
  static Status check(const Call& call, Copy copy, core::FunctionRef<Status(How)> real,
                      Rest... rest) {
    copy.direction = directionAmong(copy.direction, rest...);
    copy.stream = call.stream(streamAmong(rest...));
    const auto checked = [&] { return call->copies.copy(call.host(), {&copy, 1}, real); };
    const bool mayWait =
        !kHasStream<Rest...> && !copy.from.empty() && !copy.isHint && call.host().canBeAltered();
    return mayWait ? call->waiter.mayWaitForStream(copy.stream, checked) : checked();
  }
};

struct InGraph {
  template <class Call, class... Rest>
  static Status check(const Call& call, Copy copy, core::FunctionRef<Status(How)> real,
                      Rest... rest) {
    copy.direction = directionAmong(copy.direction, rest...);
    copy.stream = 0;
    copy.to.variableBytes = copy.from.variableBytes = 0;  // The arguments are in other places.
    return call->copies.copy(call.host(), {&copy, 1}, real);
  }
};

// The bytes that are left in the host variable which an argument points into, or zero.
template <class Call>
uint64_t variableBytesAt(const Call& call, size_t argument) {
  const abi::CallSite* site = call.host().site;
  return site != nullptr ? site->variableBytes[argument] : 0;
}

template <class Where, Direction Implied = Direction::Inferred>
constexpr auto kCopy = [](auto call, auto to, auto from, size_t sizeBytes, auto... rest) {
  const Copy copy{{.pointer = toAddress(to),
                   .widthBytes = sizeBytes,
                   .variableBytes = variableBytesAt(call, 0)},
                  {.pointer = toAddress(from),
                   .widthBytes = sizeBytes,
                   .variableBytes = variableBytesAt(call, 1)},
                  Implied};
  const auto real = [&](How how) { return call(unless(how, to), from, sizeBytes, rest...); };
  return Where::check(call, copy, real, rest...);
};

template <class Where>
constexpr auto kCopyToSymbol = [](auto call, const void* symbol, const void* from, size_t sizeBytes,
                                  size_t offsetBytes, auto... rest) {
  const Copy copy{{call->copies.locateSymbol(call.host(), symbol), offsetBytes, sizeBytes},
                  {.pointer = toAddress(from),
                   .widthBytes = sizeBytes,
                   .variableBytes = variableBytesAt(call, 1)}};
  const auto real = [&](How how) {
    return call(symbol, unless(how, from), sizeBytes, offsetBytes, rest...);
  };
  return Where::check(call, copy, real, rest...);
};

template <class Where>
constexpr auto kCopyFromSymbol = [](auto call, void* to, const void* symbol, size_t sizeBytes,
                                    size_t offsetBytes, auto... rest) {
  const Copy copy{{.pointer = toAddress(to),
                   .widthBytes = sizeBytes,
                   .variableBytes = variableBytesAt(call, 0)},
                  {call->copies.locateSymbol(call.host(), symbol), offsetBytes, sizeBytes}};
  const auto real = [&](How how) {
    return call(unless(how, to), symbol, sizeBytes, offsetBytes, rest...);
  };
  return Where::check(call, copy, real, rest...);
};

template <class Where>
constexpr auto kCopyDescribed = [](auto call, auto* params, auto... rest) {
  const std::optional<Copy> copy = params != nullptr ? copyOf(*params) : std::nullopt;
  if (!copy) return call(params, rest...);
  const auto real = [&](How how) {
    if (how == How::AsWritten) return call(params, rest...);
    auto changed = sabotaged(*params);
    return call(&changed, rest...);
  };
  return Where::check(call, *copy, real, rest...);
};

}  // namespace cudamem::intercept
