// Names the driver's contexts, and finds the primary context behind a green one.
#pragma once

#include "backend/backend.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

// Zero for a context that is destroyed.
core::ContextId idOfContext(const Driver& driver, CUcontext context);

struct ContextOfWork {
  CUcontext owner = nullptr;  // Never a green context.
  core::ContextId ownerId = 0;
  core::ContextId scope = 0;  // The green context's id, or else the same.
};

// All zero if there is none. A repeat costs one call of the driver.
ContextOfWork currentContextOfWork(const Driver& driver);
// For any stream but the legacy one, which a capture may keep from being asked.
ContextOfWork contextOfStream(const Driver& driver, CUstream stream);

}  // namespace cudamem::cuda
