// The host runtime of one process, assembled. Interceptors tell its parts what the program does.
#pragma once

#include <functional>
#include <optional>

#include "core/allocator.h"
#include "core/contexts.h"
#include "core/launcher.h"
#include "core/process.h"
#include "core/waiter.h"

namespace cudamem::core {

struct Sanitizer {
  // `onContextOpened` runs when CUDA is certainly up: the time to register an exit handler that is
  // to run before CUDA's own.
  Sanitizer(Options options, Backend& backend, std::function<void()> onContextOpened);

  // For the result of every CUDA call that fails.
  void afterFailure(const HostCall& call, Status status);
  // For when an image is unloaded.
  void forgetImages();

  // While CUDA is still up.
  void beginExit();
  // After the program's own destructors. Returns the status to exit with, if not the program's.
  std::optional<int> endExit();

  Process process;
  Contexts contexts;
  Waiter waiter{process, contexts};
  Allocator allocator{process, contexts, waiter};
  Launcher launcher{process, contexts, waiter};
};

}  // namespace cudamem::core
