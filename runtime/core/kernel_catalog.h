// Finds kernels in one context's images, and makes each checked image ready to run.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "core/kernel.h"
#include "core/process.h"

namespace cudamem::core {

// Thread-safe. Kernels live as long as the catalog.
class KernelCatalog {
 public:
  // `state` is the address of the context's State, or zero if it has none.
  KernelCatalog(Process& process, Device& device, ContextId context, uint64_t state);

  // Null until `add` has been called for the handle. A repeat takes no lock.
  Kernel* find(const void* handle);
  Kernel& add(const void* handle, const FoundKernel& found);

  // Looks in every image for a module that has no kernel of its own.
  void loadModule(uint64_t moduleId);
  // For when an image is unloaded, and its handles may be used again.
  void forgetImages();
  // Whether we have used this module or library.
  bool knowsImage(const void* handle);

 private:
  void load(Kernel& kernel, const FoundKernel& found);
  void loadVariants(Kernel& kernel, const FoundKernel& found);
  uint32_t loadModule(const Image& image, uint64_t moduleId);
  void loadLinkedModules(const Image& image);
  void addGlobals(const Image& image, uint64_t moduleId, uint32_t moduleFlags);
  std::vector<std::byte> readGlobal(const Image& image, const std::string& name);

  Process& process_;
  Device& device_;
  const ContextId context_;
  const uint64_t state_;

  std::atomic<uint64_t> epoch_;  // Unique among all catalogs.

  std::mutex mutex_;
  std::deque<Kernel> kernels_;
  std::unordered_map<const void*, Kernel*> byHandle_;
  std::vector<Image> images_;           // The checked ones.
  std::set<const void*> imageHandles_;  // Of all.
  std::set<const void*> whollyLoaded_;  // Those whose linked modules are all loaded.
  std::map<std::pair<const void*, uint64_t>, uint32_t> moduleFlags_;  // By image and module id.
};

}  // namespace cudamem::core
