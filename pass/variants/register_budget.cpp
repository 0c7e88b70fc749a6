#include "variants/register_budget.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>
#include <array>

#include "bounds/device_library.h"
#include "bounds/giant_functions.h"
#include "variants/register_probe.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// The most registers with which a multiprocessor holds a given number of warps.
constexpr std::array kTiers{32U, 40U, 48U, 56U, 64U, 72U, 80U, 96U, 128U, 168U, 255U};
constexpr unsigned kRegistersForAnyBlock = 64;
// Above this, ptxas finds room for the checks by scheduling less eagerly, and a tier costs more.
constexpr unsigned kRegistersWithRoomToSpare = 56;
constexpr unsigned kSlackForChecks = 4;
constexpr unsigned kSlackForCalls = 22;

unsigned tierOf(unsigned registers) {
  return *std::ranges::lower_bound(kTiers, std::min(registers, kTiers.back()));
}

// What the program's own launch bounds allow.
unsigned declaredLimit(const Function& kernel) {
  const unsigned declared = kernel.getFnAttributeAsParsedInteger("nvvm.maxnreg", kTiers.back());
  if (launchBoundOf(kernel) == 0) return declared;
  constexpr unsigned kSchedulers = 4;
  constexpr unsigned kRegistersPerLane = 512;  // Of one scheduler.
  constexpr unsigned kMostWarps = 16;
  const uint64_t warps =
      divideCeil(launchBoundOf(kernel), kWarpLanes) *
      std::max<uint64_t>(kernel.getFnAttributeAsParsedInteger("nvvm.minctasm"), 1);
  const uint64_t perScheduler = std::min<uint64_t>(divideCeil(warps, kSchedulers), kMostWarps);
  return std::min<unsigned>(declared, alignDown(kRegistersPerLane / perScheduler, 8));
}

// A cooperative launch must fit the device at once. Its kernel finds the grid through envreg.
bool mayBeCooperative(const Function& function, SmallPtrSetImpl<const Function*>& seen) {
  return seen.insert(&function).second && any_of(instructions(function), [&](const Instruction& i) {
           const auto* call = dyn_cast<CallInst>(&i);
           if (call == nullptr) return false;
           if (const auto* text = dyn_cast<InlineAsm>(call->getCalledOperand())) {
             return text->getAsmString().contains("envreg");
           }
           const Function* callee = call->getCalledFunction();
           return callee != nullptr &&
                  (callee->getName().contains("sreg.envreg") || mayBeCooperative(*callee, seen));
         });
}

void cap(Function& variant, unsigned registers) {
  variant.addFnAttr("nvvm.maxnreg", std::to_string(std::min(registers, declaredLimit(variant))));
}

// The linker refuses a kernel whose cap is below the need of a callee in another file.
bool canBeCapped(const Function& plain, const DeviceOptions& options) {
  return options.isWholeProgram || !makesCallsThatReturn(plain);
}

// A cap in the PTX overrides --maxrregcount, so ours must know of that. So do launch bounds.
void applyCommandLineLimit(Function& plain, unsigned limit) {
  constexpr unsigned kFewestRegisters = 24;  // ptxas raises a lower limit to this.
  if (limit == 0 || launchBoundOf(plain) != 0 || plain.hasFnAttribute("nvvm.maxnreg")) return;
  cap(plain, std::max(limit, kFewestRegisters));
}

unsigned comfortable(const Function& variant, unsigned plain) {
  if (makesCallsThatReturn(variant)) return tierOf(plain + kSlackForCalls);
  return tierOf(plain < kRegistersWithRoomToSpare ? plain + kSlackForChecks : plain);
}

// Asking compiles Plain a second time. A kernel in pieces spills under any cap, so it can have the
// one that fits every launch.
bool isWorthAsking(const KernelVariants& kernel) {
  return kernel.lean() != nullptr || kernel.full() != nullptr ||
         !isInPieces(kernel.selfContained()) || makesCallsThatReturn(*kernel.plain());
}

}  // namespace

void budgetRegisters(Module& module, ArrayRef<KernelVariants> kernels,
                     const DeviceOptions& options) {
  SmallVector<Function*> plains;
  for (const KernelVariants& kernel : kernels) {
    if (kernel.plain() == nullptr) continue;
    if (isWorthAsking(kernel)) plains.push_back(kernel.plain());
    if (canBeCapped(*kernel.plain(), options))
      applyCommandLineLimit(*kernel.plain(), options.registerLimit);
  }
  const StringMap<Usage> needs =
      options.isOptimised() ? probeUsage(module, plains, options) : StringMap<Usage>();

  for (const KernelVariants& kernel : kernels) {
    if (kernel.plain() == nullptr || !canBeCapped(*kernel.plain(), options)) continue;
    Function& own = kernel.selfContained();
    SmallPtrSet<const Function*, 8> seen;
    // Its blocks may need to be on the device all at once, as many as fit without checks.
    const bool isResident = kernel.has(abi::kMayWait) || mayBeCooperative(*kernel.plain(), seen);
    const unsigned plain =
        std::max(needs.lookup(kernel.plain()->getName()).registers, options.plainRegisters);
    if (plain == 0) {
      if (isResident) {
        cap(own, kTiers.front());
      } else if (launchBoundOf(own) == 0) {
        cap(own, kRegistersForAnyBlock);
      }
      continue;
    }
    const unsigned alwaysFits = isResident ? tierOf(plain)
                                : launchBoundOf(own) != 0
                                    ? kTiers.back()
                                    : tierOf(std::max(plain, kRegistersForAnyBlock));
    // The driver has ptxas compile each function once for all its callers, which can take more.
    if (makesCallsThatReturn(*kernel.plain())) cap(*kernel.plain(), alwaysFits);
    cap(own, std::min(comfortable(own, plain), alwaysFits));
    for (Function* variant : {kernel.lean(), kernel.full()}) {
      if (variant != nullptr) cap(*variant, comfortable(*variant, plain));
    }
  }
  if (options.isOptimised() && options.isWholeProgram) isolateSlowCalls(module);
}

}  // namespace cudamem::pass
