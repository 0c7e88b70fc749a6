// Says which limit a launch broke. CUDA itself says little more than "invalid argument".
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backend/backend.h"
#include "proof/proof.h"

namespace cudamem::core {

struct FailedLaunch {
  Status status = kInvalidValue;
  proof::LaunchShape shape{};
  DeviceProperties device;
  std::optional<FunctionAttributes> kernel;  // Without checks. Empty if it could not be loaded.
  uint32_t launchBounds = 0;
  std::optional<uint32_t> cooperativeBlocksPerMultiprocessor;
};

// The limit, the numbers and the way out. Empty if no limit that we know of is broken.
std::string explainLaunchFailure(const FailedLaunch& launch);

// Saturates.
uint64_t productOf(const std::array<uint32_t, 3>& size);

}  // namespace cudamem::core
