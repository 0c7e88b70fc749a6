// The process's one Sanitizer, once it has started.
#pragma once

#include <atomic>

#include "core/sanitizer.h"

namespace cudamem::intercept {

// Null until then, and in a forked child that has inherited a GPU. Never destroyed.
constinit inline std::atomic<core::Sanitizer*> started = nullptr;

inline core::Sanitizer* sanitizerIfStarted() { return started.load(std::memory_order_acquire); }

}  // namespace cudamem::intercept
