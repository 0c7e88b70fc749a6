// The source of kernels that were built without the flag: their PTX, through the rewriter.
#pragma once

#include <map>
#include <mutex>

#include "core/kernels/kernel_source.h"
#include "core/memory/address_space.h"
#include "report/site_table.h"
#include "rewriting/rewriter.h"

namespace cudamem::core {

// The program's own code is Plain. Each other variant is an image of its own, whose table of
// globals is given the addresses of the program's variables.
class RewrittenKernels final : public KernelSource {
 public:
  RewrittenKernels(Rewriter& rewriter, AddressSpace& memory, SiteTable& sites, Device& device,
                   ContextId context, uint64_t state)
      : rewriter_(rewriter),
        memory_(memory),
        sites_(sites),
        device_(device),
        context_(context),
        state_(state) {}

  Description describe(const FoundKernel& kernel) override;
  uint32_t prepare(const FoundKernel& kernel, const abi::KernelInfo& info) override;
  Function load(const FoundKernel& kernel, const abi::KernelInfo& info,
                abi::Variant variant) override;
  [[nodiscard]] bool loadsQuickly() const override { return false; }

 private:
  struct Loaded {
    Function function;
    std::vector<abi::GlobalInfo> globals;
  };
  struct Known {
    std::shared_ptr<const ProgramImage> image;  // Keeps its address from being another's.
    uint32_t registers = 0;
    Rewriter::Described described;
    std::map<abi::Variant, Loaded> variants;
  };

  Known* find(const FoundKernel& kernel);
  Loaded loadAfresh(const FoundKernel& kernel, const Known& known, uint64_t moduleId,
                    abi::Variant variant);

  Rewriter& rewriter_;
  AddressSpace& memory_;
  SiteTable& sites_;
  Device& device_;
  const ContextId context_;
  const uint64_t state_;

  std::mutex mutex_;
  std::map<std::tuple<const ProgramImage*, const void*, std::string>, Known>
      known_;  // With the module and the name.
};

}  // namespace cudamem::core
