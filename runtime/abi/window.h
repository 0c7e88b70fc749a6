// Bounds as one kind of access sees them, worked out by the host once for each launch, so that the
// test on the device is two comparisons with constants.
#pragma once

#include <algorithm>
#include <cstdint>

#include "abi/records.h"

namespace cudamem::abi {

// What is compared: a 32-bit index that is scaled and added to the root, or the address itself.
enum class WindowKind : uint32_t { SignedIndex, UnsignedIndex, Address };

// The accesses touch [beginBytes, endBytes) from root + index * scale, or from the address.
struct WindowInfo {
  uint32_t root;
  WindowKind kind;
  uint32_t scale;   // Positive. One for an address.
  uint32_t spread;  // So much may be added to the index without wrapping.
  int64_t beginBytes;
  int64_t endBytes;

  bool operator==(const WindowInfo&) const = default;
};
static_assert(sizeof(WindowInfo) == 32);

// The values that are in bounds, both ends included. An index is compared with the low halves.
struct Window {
  uint64_t low;
  uint64_t high;
};

inline Window windowOf(const WindowInfo& info, uint64_t root, Bounds bounds) {
  __extension__ using Wide = __int128;
  const auto floorDivide = [&](Wide value) -> Wide {
    if ((info.scale & (info.scale - 1)) == 0) return value >> __builtin_ctz(info.scale);
    return value / info.scale - (value % info.scale < 0 ? 1 : 0);
  };
  const Wide start = Wide{bounds.base} - (info.kind == WindowKind::Address ? 0 : root);
  const Wide least = info.kind == WindowKind::SignedIndex ? INT32_MIN : 0;
  const Wide most = info.kind == WindowKind::SignedIndex     ? Wide{INT32_MAX}
                    : info.kind == WindowKind::UnsignedIndex ? Wide{UINT32_MAX}
                                                             : Wide{UINT64_MAX};
  const Wide low = std::max(least, -floorDivide(info.beginBytes - start));
  const Wide high = std::min(most - info.spread, floorDivide(start + bounds.size - info.endBytes));
  if (bounds.size == 0 || low > high) return {1, 0};
  return {static_cast<uint64_t>(low), static_cast<uint64_t>(high)};
}

}  // namespace cudamem::abi
