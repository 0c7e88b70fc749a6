// The grid, block and dynamic shared memory of a launch.
#pragma once

#include <array>
#include <cstdint>

namespace cudamem::proof {

struct LaunchShape {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t dynamicSharedBytes;
};

}  // namespace cudamem::proof
