#pragma once

#include <exception>

#include "core/diagnostics.h"
#include "cuda/observer.h"

namespace cudamem::intercept {

// Surrounds all that the runtime does. Keeps our exceptions out of the program, and our driver
// calls from being taken for other code's.
template <class Body>
auto guarded(Body body) {
  const cuda::OwnCalls own;
  try {
    return body();
  } catch (const std::exception& error) {
    core::internalError(error.what());
  }
}

}  // namespace cudamem::intercept
