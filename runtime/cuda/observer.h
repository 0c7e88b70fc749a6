// Hears through CUPTI of the driver calls that unchecked code makes: libraries, other copies of
// cudart, and bindings for other languages.
#pragma once

#include "core/sanitizer.h"

namespace cudamem::cuda {

// Gives the sanitizer, starting it if need be, or null.
using SanitizerSource = core::Sanitizer* (*)();

enum class Entry : uint8_t {
  Linked,    // Checked host code brought us in.
  Injected,  // The driver did, from CUDA_INJECTION64_PATH, so every launch is someone else's.
};

// Does nothing if CUPTI is missing, or if a profiler has it or seems about to want it: there can be
// only one subscriber. Does not initialise CUDA. Not thread-safe.
void startObserving(SanitizerSource source, Entry entry);
core::Observation observation();
// cuptiFinalize, which any profiler may call, ends the subscription without a word.
bool isStillObserving();

// Waits matter only once there is stream-ordered memory, and hearing of them is not free.
void observeWaits(core::StreamOrder& order);

// While one lives, the thread's driver calls are ours, or ones that an interceptor knows of.
class OwnCalls {
 public:
  OwnCalls();
  ~OwnCalls();
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
};

}  // namespace cudamem::cuda
