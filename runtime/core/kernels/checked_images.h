// The source of kernels that were built with the flag: all that they need lies in their image.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "core/kernels/kernel_source.h"
#include "core/memory/address_space.h"
#include "report/site_table.h"

namespace cudamem::core {

class CheckedImages final : public KernelSource {
 public:
  // `state` is the address of the context's State.
  CheckedImages(AddressSpace& memory, SiteTable& sites, Device& device, ContextId context,
                uint64_t state)
      : memory_(memory), sites_(sites), device_(device), context_(context), state_(state) {}

  Description describe(const FoundKernel& kernel) override;
  uint32_t prepare(const FoundKernel& kernel, const abi::KernelInfo& info) override;
  Function load(const FoundKernel& kernel, const abi::KernelInfo& info,
                abi::Variant variant) override;
  [[nodiscard]] bool loadsQuickly() const override { return true; }

  // Looks in every image for a module that has no kernel of its own.
  void loadModule(uint64_t moduleId);
  void forgetImages();

 private:
  uint32_t loadModule(const Image& image, uint64_t moduleId);
  void loadLinkedModules(const Image& image);
  void addGlobals(const Image& image, uint64_t moduleId, uint32_t moduleFlags);
  std::vector<std::byte> readGlobal(const Image& image, const std::string& name);

  AddressSpace& memory_;
  SiteTable& sites_;
  Device& device_;
  const ContextId context_;
  const uint64_t state_;

  std::mutex mutex_;
  std::vector<Image> images_;
  std::set<const void*> whollyLoaded_;  // Those whose linked modules are all loaded.
  std::map<std::pair<const void*, uint64_t>, uint32_t> moduleFlags_;  // By image and module id.
};

}  // namespace cudamem::core
