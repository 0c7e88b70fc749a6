// Where every finding goes, and what findings share: places, allocations and launches.
#pragma once

#include "core/kernels/launch_log.h"
#include "core/memory/block.h"
#include "core/stacks/call_stack.h"
#include "report/reporter.h"
#include "report/site_table.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe.
class Findings {
 public:
  struct Parts {
    const Options& options;
    bool seesEveryLaunch;
    Reporter& reporter;
    SiteTable& sites;
    StackDepot& stacks;
    LaunchLog& launches;
  };
  explicit Findings(const Parts& parts) : parts_(parts) {}

  // Every finding goes through here, so that `halt` applies.
  Submission report(const Finding& finding);
  // For a finding that is the reason why the current call fails.
  void reportCall(const Finding& finding);

  [[nodiscard]] AllocationInfo describe(const Block& block) const;
  [[nodiscard]] LaunchInfo describe(const Launch& launch) const;
  [[nodiscard]] Stack stackOf(const HostCall& call);
  // "demo.cu:24"
  [[nodiscard]] std::string placeOf(StackId stack) const;

  // For when a framework's block is marked.
  void noteTensor() { hasTensors_.store(true, std::memory_order_relaxed); }
  // See totals.h.
  void publishTotals() const;

 private:
  const Parts parts_;
  std::atomic<bool> hasTensors_ = false;
};

}  // namespace cudamem::core
