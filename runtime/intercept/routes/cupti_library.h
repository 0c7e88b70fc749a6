// CUPTI, loaded at run time.
#pragma once

#include <cupti_callbacks.h>

#include <optional>

namespace cudamem::intercept {

struct Cupti {
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiEnableCallback) enableCallback;
};

// Looks where the loader does, beside cudart, and in the toolkit.
std::optional<Cupti> loadCupti();

// Whether a profiler or a debugger is attached, or the program has loaded CUPTI for itself.
bool isCuptiSpokenFor();

}  // namespace cudamem::intercept
