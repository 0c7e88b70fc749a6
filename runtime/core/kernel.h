// One kernel in one context: its variants, and what the pass says about its parameters.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "abi/image.h"
#include "core/backend.h"
#include "core/launch_log.h"
#include "proof/proof.h"

namespace cudamem::core {

enum class Variant : uint8_t { Own, Plain, Lean, Full };

struct Kernel {
  struct Code {
    Function function;  // Null if there is no such variant.
    FunctionAttributes attributes;
  };

  [[nodiscard]] const Code& code(Variant variant) const {
    return variants[static_cast<size_t>(variant)];
  }
  [[nodiscard]] bool has(Variant variant) const {
    return static_cast<bool>(code(variant).function);
  }
  [[nodiscard]] bool has(abi::KernelFlag flag) const { return (facts->info.flags & flag) != 0; }
  // Of a kernel that we did not compile, we cannot tell.
  [[nodiscard]] bool mayWait() const { return has(abi::kMayWait) || facts->info.version == 0; }
  // The variant that behaves as the kernel would without the sanitizer.
  [[nodiscard]] Variant untouched() const {
    return has(Variant::Plain) ? Variant::Plain : Variant::Own;
  }

  // Gives the other variants what cudaFuncSetAttribute has set on the kernel.
  void shareSettings(Device& device);

  KernelFacts* facts = nullptr;
  std::array<Code, 4> variants;
  std::vector<abi::ParamInfo> params;
  std::vector<abi::WindowInfo> windows;
  const char* whyUnchecked = nullptr;  // Null for a kernel that is checked.
  bool isExcluded = false;             // By `kernels` or `skip_kernels`.
  uint32_t moduleFlags = 0;
  std::atomic<bool> isProvidedFor = false;
  std::atomic<uint32_t> maxDynamicSharedBytes = 0;  // As of the last shareSettings.

  std::mutex proofMutex;
  std::optional<proof::LaunchProof> proof;  // Empty too if the program was malformed.
};

}  // namespace cudamem::core
