// Chooses the cheapest variant of a kernel that loses no check.
#pragma once

#include <span>

#include "core/kernels/kernel.h"
#include "core/memory/address_space.h"
#include "proof/proof.h"
#include "support/function_ref.h"

namespace cudamem::core {

struct LaunchPlan {
  Variant variant = Variant::Original;
  bool readsTable = false;
  const char* whyUnchecked = nullptr;  // Null if nothing goes unchecked.
};

// What the options leave of the fast paths.
enum class Shortcuts : uint8_t {
  All,
  ProofOnly,  // Accesses that are checked at all need the slow path.
};

struct ProofInput {
  Kernel& kernel;
  const proof::LaunchShape& shape;
  const void* const* params;
  Viewer viewer;
};

// Gives a root at a seam to the block that it points into, where it cannot be meant for the other.
void settleSeams(const ProofInput& input, std::span<Root> roots);

// Whether every access that the proof covers is inside live memory, and aligned. A launch's root
// that is in no buffer is judged by what it reaches. A graph would not hear of changes there.
bool proofHolds(const ProofInput& input, std::span<const Root> roots, AddressSpace& memory);

// `canRun` says whether the kernel has a variant, and that can make this launch.
LaunchPlan planLaunch(const Kernel& kernel, std::span<const Root> roots, bool isProved,
                      Shortcuts shortcuts, FunctionRef<bool(Variant)> canRun);

// What Lean and Full are told about a root.
abi::Bounds boundsForDevice(const Root& root, const abi::RootInfo& info);

}  // namespace cudamem::core
