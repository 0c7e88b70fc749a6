// What can be checked from outside a kernel whose code we cannot check.
#pragma once

#include <optional>
#include <span>

#include "core/state/context_state.h"

namespace cudamem::core {

// Lives around the call that launches the kernel, outside any capture. It reports a freed buffer
// among the arguments, and guards the others.
class ClosedLaunch {
 public:
  struct Parts {
    AddressSpace& memory;
    Findings& findings;
    ContextState& context;
  };

  // `params` has the value of each of the kernel's parameters, or of the first few.
  ClosedLaunch(const Parts& parts, const Kernel& kernel, const Launch& launch,
               std::span<void* const> params);
  ~ClosedLaunch();
  ClosedLaunch(const ClosedLaunch&) = delete;
  ClosedLaunch& operator=(const ClosedLaunch&) = delete;

 private:
  Guards& guards_;
  std::optional<Guards::Guard> guard_;
};

}  // namespace cudamem::core
