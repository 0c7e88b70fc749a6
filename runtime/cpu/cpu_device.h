// The emulated device, as core sees it.
#pragma once

#include <memory>

#include "backend/backend.h"

namespace cudamem::cpu {

// For the current context.
std::unique_ptr<core::Device> openCpuDevice();

}  // namespace cudamem::cpu
