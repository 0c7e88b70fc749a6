// Finds one context's kernels by their handles, and has a source describe each.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/kernels/checked_images.h"
#include "core/kernels/kernel.h"
#include "core/kernels/launch_log.h"
#include "core/kernels/rewritten_kernels.h"
#include "core/memory/address_space.h"
#include "report/site_table.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe. Kernels live as long as the catalog.
class KernelCatalog {
 public:
  struct Parts {
    const Options& options;
    SiteTable& sites;
    AddressSpace& memory;
    LaunchLog& launches;
    Rewriter* rewriter;  // Null unless `cudamem run` has put us in front of the driver.
  };

  // `state` is the address of the context's State, or zero if it has none.
  KernelCatalog(const Parts& parts, Device& device, ContextId context, uint64_t state);

  // Null until `add` has been called for the handle. A repeat takes no lock.
  Kernel* find(const void* handle);
  Kernel& add(const void* handle, const FoundKernel& found);

  // Looks in every image for a module that has no kernel of its own.
  void loadModule(uint64_t moduleId) { checkedImages_.loadModule(moduleId); }
  // For when a module or a library is unloaded, and its handles may be used again.
  void forgetImage(const void* handle);
  // The same, if we cannot tell which.
  void forgetImages();

 private:
  void load(Kernel& kernel, const FoundKernel& found);
  [[nodiscard]] bool mayGoWith(const Kernel& kernel, const void* handle) const;

  const Parts parts_;
  Device& device_;
  const ContextId context_;
  const uint64_t state_;

  CheckedImages checkedImages_;
  std::optional<RewrittenKernels> rewritten_;
  std::atomic<uint64_t> epoch_;  // Unique among all catalogs.

  std::mutex mutex_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::unordered_map<const void*, Kernel*> byHandle_;
};

}  // namespace cudamem::core
