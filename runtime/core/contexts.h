// The contexts that the program has used and not yet destroyed.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/context.h"

namespace cudamem::core {

// Thread-safe.
class Contexts {
 public:
  using List = std::vector<std::shared_ptr<Context>>;

  // `onOpen` runs each time a context has been opened.
  Contexts(Process& process, std::function<void()> onOpen);

  // The calling thread's, opened on first use. Null if it has none. A repeat takes no lock. The
  // result lasts until the program destroys the context.
  Context* current();
  [[nodiscard]] std::shared_ptr<Context> find(ContextId id) const;
  [[nodiscard]] std::shared_ptr<const List> all() const;

  // Whether kernels in `from` may use the device memory of `owner`. True if we cannot tell.
  [[nodiscard]] bool canReach(Context& from, ContextId owner) const;
  [[nodiscard]] std::vector<ContextId> unreachableFrom(Context& context) const;
  // Lets kernels that may be running see the newest allocations.
  void publish() const;
  // The same for changes that are too frequent for that: only work that waits can learn of them.
  void publishToWaitingKernels() const;

  // Forgets those that were reset or destroyed, by the call at `stack`, and frees their memory.
  void sweep(StackId stack = 0);

 private:
  Context* open(ContextId id);

  Process& process_;
  const std::function<void()> onOpen_;
  const uint64_t instance_;
  std::mutex openMutex_;
  mutable std::mutex mutex_;
  std::shared_ptr<const List> list_;  // Replaced, never changed.
};

}  // namespace cudamem::core
