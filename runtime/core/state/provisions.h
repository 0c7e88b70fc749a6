// What only some kernels need of their context: tracking for device-side malloc, a larger stack,
// tables for shared memory, and the list of suppressed sites.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>

#include "core/kernels/kernel.h"
#include "report/reporter.h"
#include "report/site_table.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe.
class Provisions {
 public:
  struct Parts {
    const Options& options;
    Reporter& reporter;
    SiteTable& sites;
  };

  // `state` is the address of the context's State, or zero if it has none.
  Provisions(const Parts& parts, Device& device, uint64_t state)
      : parts_(parts), device_(device), state_(state) {}

  // Before each launch, and before a node is added to a graph. A repeat costs one load.
  void provideFor(Kernel& kernel);
  // A part of that. Returns whether applyStackLimit has something to do.
  bool noteStackNeed(const Kernel& kernel);
  // Before each launch that is not captured. May wait for the device.
  void applyStackLimit();
  // For when the program needs the memory, until the next launch. Returns whether there was any.
  bool giveBackStack();

  // The program sees only the limit that it set.
  [[nodiscard]] uint64_t stackLimitAsSet(uint64_t actualBytes);
  void onStackLimitSet();

  [[nodiscard]] bool hasSuppressions() const { return hasSuppressions_; }

 private:
  void provideHeap();
  void provideTable(size_t offsetBytes, uint32_t entries);
  void followStackLimit();
  void publishStackLimit(uint64_t setBytes, uint64_t actualBytes);
  void addSuppressions(const Kernel& kernel);
  template <class T>
  void setInState(size_t offsetBytes, const T& value);

  const Parts parts_;
  Device& device_;
  const uint64_t state_;
  std::atomic<bool> isStackDue_ = false;
  std::atomic<uint64_t> seenStackBytes_ = 0;  // The actual limit, once the device knows of one.
  std::atomic<bool> hasSuppressions_ = false;

  std::mutex mutex_;
  bool hasHeap_ = false;
  std::set<size_t> tables_;   // Their offsets in the State.
  uint32_t stackGrowth_ = 0;  // Zero until a kernel needs a larger stack.
  uint64_t addedStackBytes_ = 0;
  std::set<uint64_t> searchedModules_;
  std::map<uint64_t, uint64_t> suppressions_;  // Fault masks, by key.
};

}  // namespace cudamem::core
