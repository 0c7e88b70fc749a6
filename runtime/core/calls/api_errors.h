// Reports failed calls. Unless the options say otherwise, only those that the program never sees.
#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "backend/backend.h"
#include "core/findings/findings.h"
#include "core/memory/address_space.h"
#include "core/stacks/call_stack.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe.
class ApiErrorLog {
 public:
  struct Parts {
    const Options& options;
    Backend& backend;
    StackDepot& stacks;
    AddressSpace& memory;
    Findings& findings;
  };

  explicit ApiErrorLog(const Parts& parts) : parts_(parts) {}

  // For every call that fails without killing the context.
  void onFailure(const HostCall& call, Status status);
  // Reports the failures that cudaGetLastError could still have shown.
  void flush();

 private:
  struct Failure {
    std::thread::id thread;
    Status status;
    StackId stack;
    Finding finding;
  };

  [[nodiscard]] Finding describe(const HostCall& call, Status status, StackId stack) const;
  // Removes the failures that are over, and reports them unless their status is `seen`.
  void settle(FunctionRef<bool(const Failure&)> isOver, Status seen);

  const Parts parts_;
  std::mutex mutex_;
  std::vector<Failure> waiting_;  // Discarded, and still their thread's last error.
};

}  // namespace cudamem::core
