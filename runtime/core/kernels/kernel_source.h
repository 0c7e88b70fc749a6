// Where a kernel's description and variants come from.
#pragma once

#include <cstddef>
#include <vector>

#include "abi/variants.h"
#include "backend/backend.h"

namespace cudamem::core {

// For one context. Thread-safe.
class KernelSource {
 public:
  virtual ~KernelSource() = default;

  struct Description {
    std::vector<std::byte> bytes;        // As abi/image.h lays them out. Empty if there is none,
    const char* whyUnchecked = nullptr;  // and then this says why. Never freed.
    bool takesArrays = false;            // See ProgramImage.
  };
  virtual Description describe(const FoundKernel& kernel) = 0;

  // Makes the kernel's sites and variables known, and returns its abi::ModuleFlags.
  virtual uint32_t prepare(const FoundKernel& kernel, const abi::KernelInfo& info) = 0;

  // Ready to launch, or null. May wait for the kernels that are running.
  virtual Function load(const FoundKernel& kernel, const abi::KernelInfo& info,
                        abi::Variant variant) = 0;

  // Whether loading is so quick that every variant is best loaded at once.
  [[nodiscard]] virtual bool loadsQuickly() const = 0;
};

}  // namespace cudamem::core
