// What surrounds all that the runtime does.
#pragma once

#include <exception>

#include "support/diagnostics.h"

namespace cudamem::intercept {

// While one lives, the thread's driver calls are ours, or ones that a handler knows of.
class OwnCalls {
 public:
  OwnCalls() { ++depth; }
  ~OwnCalls() { --depth; }
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;

  static bool areUnderWay() { return depth != 0; }

 private:
  constinit static inline thread_local unsigned depth = 0;
};

// Keeps our exceptions out of the program, and our driver calls from being taken for other code's.
template <class Body>
auto guarded(Body body) {
  const OwnCalls own;
  try {
    return body();
  } catch (const std::exception& error) {
    core::internalError(error.what());
  }
}

}  // namespace cudamem::intercept
