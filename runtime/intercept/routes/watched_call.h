// Runs a handler around a call that we can only watch.
//
// A handler surrounds the real call, but an observer is told twice: before the call and after it.
// So the handler runs on a stack of its own, and is suspended in between.
#pragma once

#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {

// Runs the handler until it makes the real call. A thread watches one call at a time. `origin`
// is the call of checked code that has led to it, or null.
void beginWatchedCall(core::Sanitizer& sanitizer, const Handling& handling, const void* arguments,
                      const abi::CallSite* origin);
// Runs the rest of it. Should it try the call again, it gets the same result.
void endWatchedCall(Status result);

// Whether the thread is between the two, or inside one of them.
bool isWatchingCall();

}  // namespace cudamem::intercept
