#include "variants/stack_growth.h"

#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>

#include "bounds/stack_depth.h"
#include "image/image_writer.h"
#include "ir/checked_calls.h"
#include "ir/narrowing.h"
#include "ir/pointer_marks.h"
#include "variants/helper_versions.h"
#include "variants/register_pressure.h"
#include "variants/register_probe.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// A function that calls another saves at least its return address.
constexpr unsigned kSmallestFrameBytes = 8;
// Every thread that the device can hold pays for the room in which an overflow is found.
constexpr unsigned kMostGrowthForCounting = 16;

// Its variables, the registers that it saves, and the arguments that it passes on. This errs high:
// too small a stack kills the context.
unsigned guessFrameOf(const Function& checked) {
  constexpr unsigned kOtherValues = 6;
  uint64_t bytes = (2 * checked.arg_size() + kOtherValues) * sizeof(uint64_t) +
                   registerPressureOf(checked) * sizeof(uint32_t);
  for (const Instruction& instruction : checked.getEntryBlock()) {
    if (const auto* slot = dyn_cast<AllocaInst>(&instruction))
      bytes += slot->getAllocationSize(checked.getDataLayout()).value_or(TypeSize::getZero());
  }
  return bytes;
}

// So that checked code gets as deep as the count of its frames allows.
unsigned growthForCounting(const Module& module, const StringMap<Usage>& usage) {
  unsigned growth = 0;
  for (const Function& function : module) {
    if (!isCheckedVersion(function) || chargedBytesOf(function) == 0) continue;
    const unsigned frameBytes =
        usage.empty() ? guessFrameOf(function) : usage.lookup(function.getName()).frameBytes;
    growth = std::max(growth, divideCeil(frameBytes, chargedBytesOf(function)));
  }
  return std::min(growth, kMostGrowthForCounting);
}

// The back end must not see our marks: it has no definitions for them, and fails on their masks.
StringMap<Usage> usageWithoutChecks(const Module& module, const DeviceOptions& options) {
  const std::unique_ptr<Module> copy = CloneModule(module);
  removeNarrowings(*copy);
  removeMarks(*copy, PointerMark::Expired);
  SmallVector<Function*> probed;
  for (Function& function : *copy) {
    if (!function.isDeclaration() && (isKernel(function) || isRecursive(function)))
      probed.push_back(&function);
  }
  return probeUsage(*copy, probed, options);
}

}  // namespace

void measureRecursion(Module& module, const DeviceOptions& options) {
  const SmallVector<Function*> recursive = markRecursion(module);
  if (recursive.empty()) return;
  const StringMap<Usage> usage =
      options.isOptimised() ? usageWithoutChecks(module, options) : StringMap<Usage>();
  for (Function* function : recursive) {
    const auto found = usage.find(function->getName());
    chargeFrame(*function,
                found != usage.end() ? std::optional(found->second.frameBytes) : std::nullopt,
                options);
  }
}

void measureStackGrowth(Module& module, ArrayRef<KernelVariants> kernels,
                        const DeviceOptions& options) {
  SmallVector<Function*> deep;
  SmallVector<Function*> probed;
  for (const KernelVariants& kernel : kernels) {
    if (!kernel.has(abi::kUnboundedStack) || kernel.plain() == nullptr) continue;
    deep.push_back(&kernel.selfContained());
    probed.append({&kernel.selfContained(), kernel.plain()});
  }
  const StringMap<Usage> usage = probeUsage(module, probed, options);
  unsigned growth = growthForCounting(module, usage);
  for (const auto& [name, plain] : usage) {
    // One without a frame is a leaf, which is on the stack once.
    if (!name.ends_with(kPlainHelperSuffix) || plain.frameBytes < kSmallestFrameBytes) continue;
    const StringRef original = name.drop_back(kPlainHelperSuffix.size());
    const unsigned checkedBytes =
        usage.lookup(original).frameBytes + usage.lookup(checkedNameOf(original)).frameBytes;
    growth = std::max(growth, divideCeil(checkedBytes, plain.frameBytes));
  }
  for (Function* kernel : deep)
    amendKernelInfo(*kernel, [&](abi::KernelInfo& info) { info.stackGrowth = growth; });
}

}  // namespace cudamem::pass
