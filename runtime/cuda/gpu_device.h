#pragma once

#include <memory>

#include "backend/backend.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

// For the calling thread's context. Null if it has none.
std::unique_ptr<core::Device> openGpuDevice(const Driver& driver);

}  // namespace cudamem::cuda
