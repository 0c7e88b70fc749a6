// A thread that reports findings while the program is busy or blocked, and does the work of
// threads that are about to end the process.
#pragma once

#include <chrono>

#include "core/sanitizer.h"

namespace cudamem::intercept {

// Once.
void startWatcher(core::Sanitizer& sanitizer);
// On return it makes no further CUDA call, so that CUDA can shut down.
void quietWatcher();

// Has the thread run `job`, and waits for it up to `patience`. Safe in a signal handler. False if
// there is no such thread to ask.
bool runOnWatcher(void (*job)(void*), void* argument, std::chrono::seconds patience);

// For pthread_atfork.
void watcherBeforeFork();
void watcherAfterFork();

}  // namespace cudamem::intercept
