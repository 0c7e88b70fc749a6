// The host runtime of one process, assembled. Interceptors tell its parts what the program does.
#pragma once

#include <functional>
#include <optional>

#include "core/allocator.h"
#include "core/api_errors.h"
#include "core/contexts.h"
#include "core/copy_checker.h"
#include "core/hang_watch.h"
#include "core/host_fault.h"
#include "core/launcher.h"
#include "core/pool_marks.h"
#include "core/process.h"
#include "core/waiter.h"

namespace cudamem::core {

struct Sanitizer {
  // `onContextOpened` runs when CUDA is certainly up: the time to register an exit handler that is
  // to run before CUDA's own.
  Sanitizer(Options options, Backend& backend, std::function<void()> onContextOpened);

  // For the result of every CUDA call that fails.
  void afterFailure(const HostCall& call, Status status);
  // For when an image is unloaded: any, or this module or library.
  void forgetImages();
  void forgetImage(const void* handle);

  // For before the calls that end these. Contexts::sweep comes after those that end a context.
  void beforeStreamEnds(StreamHandle stream);
  void beforeContextEnds(ContextId context);
  void beforeDeviceIsReset(int ordinal);

  // Reports what has waited too long for the program's next call. To be called regularly.
  void tick();
  // Waits for the device, and reports all there is.
  void catchUp();
  // For a process that a signal is about to end. Makes no CUDA call. Returns whether a finding
  // explains the fault.
  bool beforeCrash(const std::optional<HostFault>& fault = {});
  void afterForkInChild();

  // While CUDA is still up.
  void beginExit();
  // After the program's own destructors. Returns the status to exit with, if not the program's.
  std::optional<int> endExit();
  // In place of those two, for _exit and its like. Memory that is not freed is no leak then.
  void beforeAbruptExit();
  [[nodiscard]] std::optional<int> exitStatus() const;

  Process process;
  Contexts contexts;
  Waiter waiter{process, contexts};
  Allocator allocator{process, contexts, waiter};
  HangWatch hangs{process, contexts};
  Launcher launcher{process, contexts, allocator, waiter, hangs};
  CopyChecker copies{process, contexts};
  PoolMarks marks{process, contexts};
  ApiErrorLog apiErrors{process};

 private:
  void forEachRing(void (RecordRing::*action)());
};

}  // namespace cudamem::core
