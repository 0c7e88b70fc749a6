// printf as device code calls it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cudamem::cpu {

struct Printed {
  std::string text;
  int32_t arguments = 0;  // What CUDA's printf returns.
};

// The arguments are packed, each at a multiple of its size. A conversion that CUDA does not have,
// such as %n, is copied as it stands.
Printed formatDevicePrintf(std::string_view format, const std::byte* arguments);

}  // namespace cudamem::cpu
