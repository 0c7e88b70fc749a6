// Small arithmetic on addresses and sizes.
#pragma once

#include <cstdint>

namespace cudamem::core {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;

constexpr uint64_t divideUp(uint64_t value, uint64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return divideUp(value, alignment) * alignment;
}

inline uint64_t addressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace cudamem::core
