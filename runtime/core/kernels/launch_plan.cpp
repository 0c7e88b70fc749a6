#include "core/kernels/launch_plan.h"

#include <algorithm>
#include <cstring>

#include "device/tensor_map.h"

namespace cudamem::core {
namespace {

// Only the slow lookup knows about shadows, rows, constant memory and other contexts.
bool needsLookup(const Root& root, const abi::RootInfo& info) {
  return root.hasDetail || root.isForeign ||
         (root.isReadOnly && (info.flags & abi::kRootWritten) != 0);
}

bool isAligned(uint64_t address, uint32_t alignment) {
  return alignment == 0 || address % alignment == 0;
}

proof::Outcome evaluate(const ProofInput& input) {
  return input.kernel.proof->evaluate(  // NOLINT(bugprone-unchecked-optional-access)
      input.shape, input.params,
      input.viewer == Viewer::Graph ? proof::Runs::Often : proof::Runs::Once);
}

bool reachIsSafe(const Root& root, const abi::RootInfo& info, const proof::Reach& reach,
                 AddressSpace& memory, Viewer viewer) {
  if (reach.begin >= reach.end) return true;
  uint64_t begin = 0;
  uint64_t end = 0;
  if (!isAligned(root.address, reach.alignment) ||
      __builtin_add_overflow(root.address, reach.begin, &begin) ||
      __builtin_add_overflow(root.address, reach.end, &end)) {
    return false;
  }
  if (root.isLive()) {
    return !needsLookup(root, info) && begin >= root.bounds.base &&
           end - root.bounds.base <= root.bounds.size;
  }
  if (root.is(abi::RootState::Freed) || viewer == Viewer::Graph) return false;
  const std::optional<Root> target = memory.enclosing({begin, end});
  return target && !needsLookup(*target, info);
}

// A kernel has copies for a map that is left empty, but does not make them.
bool tensorFits(const ProofInput& input, const Root& root, const abi::RootInfo& info) {
  device::TensorMap map{};
  std::memcpy(&map, static_cast<const std::byte*>(input.params[info.param]) + info.offsetBytes,
              sizeof map);
  return root.address == 0 || map.elementBytes() == 0 ||
         (root.isLive() && !needsLookup(root, info) &&
          root.address - root.bounds.base + map.spanBytes() <= root.bounds.size);
}

bool suitsLean(const Kernel& kernel, std::span<const Root> roots) {
  const std::span<const abi::RootInfo> infos = kernel.facts->roots;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (!isAligned(roots[i].address, infos[i].leanAlignment)) return false;
    if ((infos[i].flags & abi::kRootUsedByLean) == 0) continue;
    // Lean takes bounds to be final. A mapping may have others beside it, now or later.
    const bool mayGrow = roots[i].isSparse || (roots[i].isMapping && kernel.mayWait());
    if (mayGrow || boundsForDevice(roots[i], infos[i]).size == 0) return false;
  }
  return true;
}

}  // namespace

void settleSeams(const ProofInput& input, std::span<Root> roots) {
  const Kernel& kernel = input.kernel;
  // What is reached through an end pointer lies below it.
  const auto leadsUp = [&](size_t root) {
    if ((kernel.facts->roots[root].flags & abi::kRootOfTensorMap) != 0) return true;
    if (!kernel.proof) return false;
    const proof::Outcome outcome = evaluate(input);
    if (!outcome.holds || root >= outcome.roots.size()) return false;
    const proof::Reach& reach = outcome.roots[root];
    return reach.end > 0 && reach.begin > -reach.end &&
           static_cast<uint64_t>(reach.end) <= roots[root].atSeam.size;
  };
  for (size_t i = 0; i < roots.size(); ++i) {
    Root& root = roots[i];
    if (root.atSeam.size != 0 &&
        (kernel.takesArrays || (root.address == root.atSeam.base && leadsUp(i))))
      root.bounds = root.atSeam;
  }
}

bool proofHolds(const ProofInput& input, std::span<const Root> roots, AddressSpace& memory) {
  const Kernel& kernel = input.kernel;
  for (size_t i = 0; i < roots.size(); ++i) {
    const abi::RootInfo& info = kernel.facts->roots[i];
    if ((info.flags & abi::kRootOfTensorMap) != 0 && !tensorFits(input, roots[i], info))
      return false;
  }
  if (!kernel.proof) return kernel.facts->info.proofBytes == 0;
  const proof::Outcome outcome = evaluate(input);
  if (!outcome.holds || outcome.roots.size() > roots.size()) return false;
  for (size_t i = 0; i < outcome.roots.size(); ++i) {
    if (!reachIsSafe(roots[i], kernel.facts->roots[i], outcome.roots[i], memory, input.viewer))
      return false;
  }
  return true;
}

LaunchPlan planLaunch(const Kernel& kernel, std::span<const Root> roots, bool isProved,
                      Shortcuts shortcuts, FunctionRef<bool(Variant)> canRun) {
  const std::span<const abi::RootInfo> infos = kernel.facts->roots;

  if (isProved && kernel.has(abi::kProofCoversAll) && canRun(Variant::Plain)) {
    return {Variant::Plain};
  }
  if (isProved && shortcuts == Shortcuts::All && suitsLean(kernel, roots) &&
      canRun(Variant::Lean)) {
    return {Variant::Lean, kernel.has(abi::kLeanReadsTable)};
  }
  if (canRun(Variant::Full)) {
    bool readsTable = kernel.has(abi::kFullReadsTable) || shortcuts != Shortcuts::All;
    for (size_t i = 0; i < roots.size(); ++i) {
      readsTable |= boundsForDevice(roots[i], infos[i]).size == 0;
    }
    return {Variant::Full, readsTable};
  }
  if (canRun(Variant::SelfContained)) return {Variant::SelfContained, true};
  return {kernel.untouched(), false, "no checked variant can be loaded that fits the launch"};
}

abi::Bounds boundsForDevice(const Root& root, const abi::RootInfo& info) {
  if (!needsLookup(root, info)) return root.bounds;
  // The table would put it back at its seam.
  const bool isSettled = root.atSeam.size != 0 && root.bounds == root.atSeam;
  return abi::rootBounds(isSettled ? root.bounds.base + root.bounds.size / 2 : root.address,
                         abi::RootState::Unresolved);
}

}  // namespace cudamem::core
