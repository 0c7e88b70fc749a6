// Bounds of shared or local memory that must fail every inline test, and yet keep their size.
#pragma once

#include <cstdint>

#include "abi/records.h"

namespace cudamem::device {

// The size takes the place of the address's upper half, which any address in that memory has too.
inline abi::Bounds packBounds(abi::Bounds bounds, abi::RootState state) {
  constexpr uint64_t kLargestBytes = abi::kAddressMask >> 32;
  const uint64_t size = bounds.size < kLargestBytes ? bounds.size : kLargestBytes;
  return abi::rootBounds(size << 32 | static_cast<uint32_t>(bounds.base), state);
}

inline bool isPacked(abi::Bounds bounds, abi::RootState state) {
  return bounds.size == 0 && abi::stateOf(bounds) == state;
}

// `near` is an address within 2 GiB of the bounds.
inline abi::Bounds unpackBounds(abi::Bounds packed, uint64_t near) {
  return {near + static_cast<int32_t>(packed.base - near), (packed.base & abi::kAddressMask) >> 32};
}

}  // namespace cudamem::device
