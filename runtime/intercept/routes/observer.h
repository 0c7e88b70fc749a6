// Hears through CUPTI of the driver calls that unchecked code makes: libraries, other copies of
// cudart, and bindings for other languages.
#pragma once

#include <cstdint>

namespace cudamem::intercept {

enum class Entry : uint8_t {
  Linked,    // Checked host code brought us in.
  Injected,  // The driver did, from CUDA_INJECTION64_PATH, so every launch is someone else's.
};

// Does nothing if CUPTI is missing, or if a profiler has it or seems about to want it: there can be
// only one subscriber. Does not initialise CUDA. Not thread-safe.
void startObserving(Entry entry);

}  // namespace cudamem::intercept
