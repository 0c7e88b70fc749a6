// The forms in which a kernel can run.
#pragma once

#include <array>
#include <cstdint>

#include "abi/image.h"

namespace cudamem::abi {

enum class Variant : uint8_t {
  // What the program's handle names. With the flag that is SelfContained's code; without, Plain's.
  Original,
  // Has no checks. It answers questions about registers and occupancy, and runs when the launch
  // proof covers every access.
  Plain,
  // Checks only what the launch proof does not cover. It may run if the proof holds, each of its
  // roots is in live memory and aligned, and no option needs the slow path.
  Lean,
  // Checks every access, and may always run.
  Full,
  // The same, but it has the kernel's own parameters and finds every bound in the table. It is
  // right however it is launched.
  SelfContained,
};

struct VariantInfo {
  Variant variant;
  const char* name;
  // Its symbol is <kernel><infix><module id in lower-case hex>, or for none the kernel's own.
  const char* infix;
  uint32_t flag;     // The KernelFlag which says that a kernel has it.
  bool takesBounds;  // In one more parameter: see LaunchHeader.
};

inline constexpr std::array<VariantInfo, 5> kVariants{{
    {Variant::Original, "original", nullptr, 0, false},
    {Variant::Plain, "plain", "__cudamem_plain_", kHasPlain, false},
    {Variant::Lean, "lean", "__cudamem_lean_", kHasLean, true},
    {Variant::Full, "full", "__cudamem_full_", kHasFull, true},
    {Variant::SelfContained, "self-contained", nullptr, kHasPlain, false},
}};

constexpr const VariantInfo& infoOf(Variant variant) {
  return kVariants[static_cast<size_t>(variant)];
}

}  // namespace cudamem::abi
