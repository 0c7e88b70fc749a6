// A thread that reports findings while the program is busy or blocked, and before a signal ends it.
#pragma once

#include "core/sanitizer.h"

namespace cudamem::intercept {

// Once. Handles only those fatal signals that the program has left at their default.
void startWatcher(core::Sanitizer& sanitizer);
// On return it makes no further CUDA call, so that CUDA can shut down.
void quietWatcher();

// For pthread_atfork. A child that keeps the sanitizer needs a thread of its own.
void watcherBeforeFork();
void watcherAfterFork();
void restartWatcherInChild();

}  // namespace cudamem::intercept
