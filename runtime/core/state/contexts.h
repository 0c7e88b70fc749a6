// The contexts that the program has used and not yet destroyed.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.h"
#include "core/memory/address_space.h"
#include "core/memory/fences.h"
#include "core/state/context_state.h"
#include "core/streams/captures.h"
#include "core/streams/stream_order.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe.
class Contexts {
 public:
  struct Parts {
    const Options& options;
    Backend& backend;
    AddressSpace& memory;
    StreamOrder& order;
    Fences& fences;
    Captures& captures;
    ContextState::Parts context;
  };

  using List = std::vector<std::shared_ptr<ContextState>>;

  // `onOpen` runs each time a context has been opened.
  Contexts(const Parts& parts, std::function<void()> onOpen);

  // The calling thread's, opened on first use. Null if it has none. A repeat takes no lock. The
  // result lasts until the program destroys the context.
  ContextState* current();
  [[nodiscard]] std::shared_ptr<ContextState> find(ContextId id) const;
  [[nodiscard]] std::shared_ptr<const List> all() const;

  // Whether kernels in `from` may use the device memory of `owner`. True if we cannot tell.
  [[nodiscard]] bool canReach(ContextState& from, ContextId owner) const;
  [[nodiscard]] std::vector<ContextId> unreachableFrom(ContextState& context) const;
  // Lets kernels that may be running see the newest allocations.
  void publish() const;
  // The same for changes that are too frequent for that: only work that waits can learn of them.
  void publishToWaitingKernels() const;

  // Forgets those that were reset or destroyed, by the call at `stack`, and frees their memory.
  void sweep(StackId stack = 0);

 private:
  ContextState* open(ContextId id);

  const Parts parts_;
  const std::function<void()> onOpen_;
  const uint64_t instance_;
  std::mutex openMutex_;
  mutable std::mutex mutex_;
  std::shared_ptr<const List> list_;  // Replaced, never changed.
};

}  // namespace cudamem::core
