// A launch, as the machine takes it.
#pragma once

#include <optional>
#include <vector>

#include "cpu/machine/kernel_code.h"
#include "report/finding.h"

namespace cudamem::cpu {

struct GridLaunch {
  const KernelCode* code = nullptr;
  core::Dim3 gridDim{};
  core::Dim3 blockDim{};
  uint32_t dynamicSharedBytes = 0;
  bool isCooperative = false;
  std::optional<core::Dim3> clusterDim;  // Divides the grid.
  std::vector<std::byte> params;
};

}  // namespace cudamem::cpu
