#pragma once

#include <memory>

#include "core/backend.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

// For the calling thread's context. Null if it has none.
std::unique_ptr<core::Device> openGpuDevice(const Driver& driver);

// Zero for a context that is destroyed. Null stands for the calling thread's.
core::ContextId idOfContext(const Driver& driver, CUcontext context);

}  // namespace cudamem::cuda
