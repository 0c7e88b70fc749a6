// Gets the findings out, and sets the status, when a process ends without its exit handlers.
#pragma once

#include "core/sanitizer.h"

namespace cudamem::intercept {

// For _exit, _Exit and quick_exit. Once, when the sanitizer starts.
void catchAbruptExits();

// Once, after startWatcher. Handles only those fatal signals that the program has left at their
// default, and lets them end the process unless a finding explains them.
void catchFatalSignals();

}  // namespace cudamem::intercept
