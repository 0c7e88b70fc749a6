#pragma once

#include "backend/backend.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

// Of the current context's device.
core::DeviceProperties readProperties(const Driver& driver);

}  // namespace cudamem::cuda
