// Runs a launch, with its blocks spread over the cores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/machine/kernel_code.h"

namespace cudamem::cpu {

struct GridLaunch {
  const KernelCode* code = nullptr;
  core::Dim3 gridDim{};
  core::Dim3 blockDim{};
  uint32_t dynamicSharedBytes = 0;
  bool isCooperative = false;
  std::vector<std::byte> params;
};

// Returns when all blocks have ended, or the machine has a fault. The caller must be a worker.
// Blocks start in order, so one may wait for those before it.
void runGrid(const GridLaunch& launch);

}  // namespace cudamem::cpu
