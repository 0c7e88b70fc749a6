// Keeps our own failures from showing as the program's.
#pragma once

#include "core/stacks/host_call.h"

namespace cudamem::core {

// Keeps a failure that the sanitizer provokes, and then mends, out of cudaGetLastError.
class LastErrorGuard {
 public:
  LastErrorGuard(Backend& backend, const HostCall& call)
      : backend_(backend),
        module_(call.module()),
        wasClear_(call.api == Api::Runtime && backend.peekLastError(module_) == kSuccess) {}

  void undoFailure() const {
    if (wasClear_) backend_.clearLastError(module_);
  }

 private:
  Backend& backend_;
  const abi::HostModule* module_;
  bool wasClear_;
};

}  // namespace cudamem::core
