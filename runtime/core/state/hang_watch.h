// Finds launches that run longer than hang_s, while they still run.
#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "core/findings/findings.h"
#include "core/state/contexts.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe. An event on each side of a launch keeps its time in the queue from counting.
class HangWatch {
  struct Watched;

 public:
  struct Parts {
    const Options& options;
    Findings& findings;
  };

  HangWatch(const Parts& parts, Contexts& contexts) : parts_(parts), contexts_(contexts) {}

  // Surrounds the real launch. Does nothing without hang_s, or for a launch that is captured.
  class Scope {
   public:
    Scope(HangWatch& watch, ContextState& context, const Launch& launch);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Watched* watched_ = nullptr;
  };

  // To be called regularly.
  void check();

 private:
  using Clock = std::chrono::steady_clock;

  struct Watched {
    std::shared_ptr<ContextState> context;
    Launch launch;
    EventHandle before = nullptr;
    EventHandle after = nullptr;
    std::atomic<bool> isIssued = false;  // Only then may `after` be read, or this be removed.
    std::optional<Clock::time_point> seenRunning;
    bool isReported = false;
  };

  bool isOver(Watched& watched);

  const Parts parts_;
  Contexts& contexts_;
  std::mutex mutex_;
  std::list<Watched> watched_;
};

}  // namespace cudamem::core
