#pragma once

#include "intercept/handlers/guarded.h"
#include "intercept/startup/lifecycle.h"

namespace cudamem::intercept {

// A pool's memory comes from CUDA, so if we have not started it is host memory, or another's.
template <class Use>
void withMarks(Use use) {
  guarded([&] {
    if (core::Sanitizer* running = sanitizerIfCudaIsUp()) use(running->marks);
  });
}

}  // namespace cudamem::intercept
