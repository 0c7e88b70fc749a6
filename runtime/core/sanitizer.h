// The host runtime of one process, assembled. Interceptors tell its parts what the program does.
#pragma once

#include <functional>
#include <optional>

#include "core/calls/allocator.h"
#include "core/calls/api_errors.h"
#include "core/calls/copy_checker.h"
#include "core/calls/graphs.h"
#include "core/calls/launcher.h"
#include "core/calls/pool_marks.h"
#include "core/findings/findings.h"
#include "core/findings/host_fault.h"
#include "core/state/contexts.h"
#include "core/state/hang_watch.h"
#include "core/state/waiter.h"

namespace cudamem::core {

struct Sanitizer {
  // `onContextOpened` runs when CUDA is certainly up: the time to register an exit handler that is
  // to run before CUDA's own.
  Sanitizer(Options settings, Backend& chosenBackend, std::function<void()> onContextOpened,
            Rewriter* chosenRewriter = nullptr);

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

  // While CUDA is still up.
  void beginExit();
  // After the program's own destructors. Returns the status to exit with, if not the program's.
  std::optional<int> endExit();
  // In place of those two, for _exit and its like. Memory that is not freed is no leak then.
  void beforeAbruptExit();
  [[nodiscard]] std::optional<int> exitStatus() const;

  // Each is thread-safe, and is given only those above it that it needs.
  const Options options;
  Backend& backend;
  Rewriter* const rewriter;  // Null unless we stand in front of the driver.
  std::atomic<bool> isExiting = false;
  Reporter reporter{options};
  SiteTable sites;
  StackDepot stacks;
  StreamOrder order;
  Captures captures;
  AddressSpace memory{backend};
  Fences fences{backend, memory};
  GraphMemory graphMemory{memory};
  LaunchLog launches;
  Findings findings{{options, backend.hasNoOtherMemory() || rewriter != nullptr, reporter, sites,
                     stacks, launches}};
  const BadFreeParts frees{backend, sites, stacks, memory, order, launches, findings};
  Contexts contexts;
  Waiter waiter{{options,
                 backend,
                 memory,
                 order,
                 findings,
                 captures,
                 isExiting,
                 {backend, order, launches, findings}},
                contexts};
  HangWatch hangs{{options, findings}, contexts};
  Allocator allocator{
      {options, backend, stacks, memory, order, launches, fences, graphMemory, isExiting, frees},
      contexts,
      waiter};
  Launcher launcher{
      {options, backend, reporter, stacks, memory, order, launches, findings, captures, isExiting},
      contexts,
      allocator,
      waiter,
      hangs};
  StackCopies stackCopies{stacks, findings};
  Graphs graphs{{{backend, memory, launches, contexts, launcher, rewriter != nullptr},
                 stacks,
                 order,
                 graphMemory,
                 stackCopies},
                waiter,
                hangs};
  CopyChecker copies{{backend, memory, order, findings, stackCopies}, contexts};
  PoolQuarantine poolQuarantine{uint64_t{options.quarantine_mb} << 20};
  HoldingEvents holdingEvents{poolQuarantine};
  PoolMarks marks{{backend, stacks, memory, launches, captures, waiter, options.uninit,
                   poolQuarantine, holdingEvents, isExiting, frees},
                  contexts};
  ApiErrorLog apiErrors{{options, backend, stacks, memory, findings}};

 private:
  void forEachRing(void (RecordRing::*action)());
};

}  // namespace cudamem::core
