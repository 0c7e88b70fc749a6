// Asks the driver about the objects through which kernels reach memory. A context must be current.
#pragma once

#include "backend/backend.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

// See core::Device.
bool hasKnownTensorMaps(const Driver& driver, uint64_t address);
std::optional<core::TextureMemory> describeTexture(const Driver& driver, uint64_t key);

}  // namespace cudamem::cuda
