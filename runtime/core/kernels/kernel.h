// One kernel in one context: its variants, and what the pass says about its parameters.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "abi/window.h"
#include "core/kernels/kernel_source.h"
#include "core/kernels/launch_log.h"
#include "proof/proof.h"

namespace cudamem::core {

using abi::Variant;

class Kernel {
 public:
  struct Code {
    Function function;  // Null if there is no such variant.
    FunctionAttributes attributes;
  };

  Kernel(Device& device, FoundKernel found);

  // Thread-safe. The first call for a variant gets it from the source.
  [[nodiscard]] const Code& code(Variant variant) const;
  [[nodiscard]] bool has(Variant variant) const {
    return static_cast<bool>(code(variant).function);
  }
  [[nodiscard]] bool has(abi::KernelFlag flag) const { return (facts->info.flags & flag) != 0; }
  [[nodiscard]] const Image& image() const { return found_.image; }
  // Whether asking for it would load no code.
  [[nodiscard]] bool isAtHand(Variant variant) const {
    return variant == Variant::Plain || variants_[static_cast<size_t>(variant)].isLoaded;
  }
  // Its checks are in other code than the program's handle names.
  [[nodiscard]] bool isRewritten() const { return source != nullptr && isOriginal(Variant::Plain); }
  // The program's handle names code that has its checks.
  [[nodiscard]] bool isSelfContained() const { return source != nullptr && !isRewritten(); }
  // Whether a launch of the program's own handle runs this variant.
  [[nodiscard]] bool isOriginal(Variant variant) const {
    return code(variant).function.driver == found_.function.driver;
  }
  // Of a kernel that has no description, we cannot tell.
  [[nodiscard]] bool mayWait() const { return has(abi::kMayWait) || facts->info.version == 0; }
  // The variant that behaves as the kernel would without the sanitizer.
  [[nodiscard]] Variant untouched() const {
    return has(Variant::Plain) ? Variant::Plain : Variant::Original;
  }
  // Gives the other variants what cudaFuncSetAttribute has set on the kernel. Thread-safe.
  void shareSettings();

  KernelSource* source = nullptr;  // Null without a description.
  KernelFacts* facts = nullptr;
  std::vector<abi::ParamInfo> params;
  std::vector<abi::WindowInfo> windows;
  const char* whyUnchecked = nullptr;  // Null for a kernel that is checked.
  bool isExcluded = false;             // By `kernels` or `skip_kernels`.
  bool isClosed = false;               // We would check it if we could.
  bool takesArrays = false;            // No argument is an end pointer.
  uint32_t moduleFlags = 0;
  std::atomic<bool> isProvidedFor = false;
  std::atomic<uint32_t> maxDynamicSharedBytes = 0;  // As of the last shareSettings.

  std::optional<proof::LaunchProof> proof;  // Empty too if the program was malformed.

 private:
  struct Slot {
    Code code;
    std::atomic<bool> isLoaded = false;
  };

  Device& device_;
  const FoundKernel found_;
  mutable std::mutex loadMutex_;
  mutable std::array<Slot, abi::kVariants.size()> variants_;
};

}  // namespace cudamem::core
