// Hears through CUPTI of the driver calls that unchecked code makes: libraries, other copies of
// cudart, and bindings for other languages.
#pragma once

#include <cstdint>

#include "abi/entry_points.h"

namespace cudamem::intercept {

enum class Entry : uint8_t {
  Linked,    // Checked host code brought us in.
  Injected,  // The driver did, from CUDA_INJECTION64_PATH, so every launch is someone else's.
};

// Does nothing if CUPTI is missing, or if a profiler has it or seems about to want it: there can be
// only one subscriber. Does not initialise CUDA. Not thread-safe.
void startObserving(Entry entry);

// Around a call of checked code to one of CUDA's libraries, whose launches are heard meanwhile.
// Ending one that has not begun does nothing.
void beginLibraryCall(const abi::CallSite& site);
void endLibraryCall(const abi::CallSite& site);

}  // namespace cudamem::intercept
