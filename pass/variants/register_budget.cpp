#include "variants/register_budget.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>
#include <array>

#include "bounds/device_library.h"
#include "bounds/giant_functions.h"
#include "ir/checked_calls.h"
#include "variants/linked_registers.h"
#include "variants/register_pressure.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// The most registers with which a multiprocessor holds a given number of warps.
constexpr std::array kTiers{32U, 40U, 48U, 56U, 64U, 72U, 80U, 96U, 128U, 168U, 255U};
constexpr unsigned kFewestRegisters = 24;  // ptxas raises a lower limit to this.
constexpr unsigned kRegistersForAnyBlock = 64;
// Above this, ptxas finds room for the checks by scheduling less eagerly, and a tier costs more.
constexpr unsigned kRegistersWithRoomToSpare = 56;
constexpr unsigned kSlackForChecks = 4;
constexpr unsigned kSlackForCalls = 22;
// What ptxas reserves, and needs to overlap loads.
constexpr unsigned kSlackForPressure = 12;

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

bool obeysCommandLine(const Function& function) {
  return launchBoundOf(function) == 0 && !function.hasFnAttribute("nvvm.maxnreg");
}

// A limit in the PTX overrides the command line's, so ours must know of that.
unsigned underLimit(unsigned registers, unsigned limit) {
  return limit != 0 ? std::min(registers, std::max(limit, kFewestRegisters)) : registers;
}

unsigned comfortable(const Function& variant, unsigned plain) {
  if (makesCallsThatReturn(variant)) return tierOf(plain + kSlackForCalls);
  return tierOf(plain < kRegistersWithRoomToSpare ? plain + kSlackForChecks : plain);
}

// nvcc unrolls until ptxas has filled a tier, so its count may be far above what the code needs.
bool fitsTierOfPlain(const Function& lean, unsigned plain) {
  return !makesCallsThatReturn(lean) &&
         registerPressureOf(lean) + kSlackForPressure <= tierOf(plain);
}

// Asking compiles Plain a second time. A kernel in pieces spills under any cap, so it can have the
// one that fits every launch.
bool isWorthAsking(const KernelVariants& kernel) {
  return kernel.lean() != nullptr || kernel.full() != nullptr ||
         !isInPieces(kernel.selfContained()) || makesCallsThatReturn(*kernel.plain());
}

// Adds the checked variants. Returns the most with which a variant fits wherever Plain does.
unsigned chooseLimits(const KernelVariants& kernel, unsigned plain, RegisterLimits& limits) {
  Function& own = kernel.selfContained();
  SmallPtrSet<const Function*, 8> seen;
  // Its blocks may need to be on the device all at once, as many as fit without checks.
  const bool isResident = kernel.has(abi::kMayWait) || mayBeCooperative(*kernel.plain(), seen);
  const unsigned alwaysFits = isResident ? tierOf(plain)
                              : launchBoundOf(own) != 0
                                  ? kTiers.back()
                                  : tierOf(std::max(plain, kRegistersForAnyBlock));
  limits[&own] = plain != 0 ? std::min(comfortable(own, plain), alwaysFits) : alwaysFits;
  for (Function* variant : {kernel.lean(), kernel.full()}) {
    if (variant != nullptr)
      limits[variant] = plain != 0 ? comfortable(*variant, plain) : kTiers.back();
  }
  return alwaysFits;
}

// With the functions that stand for each where other files call it.
SmallVector<std::pair<Function*, SmallVector<Function*, 2>>> plainVersionsOfEntries(
    Module& module) {
  SmallVector<std::pair<Function*, SmallVector<Function*, 2>>> versions;
  for (Function& plain : module) {
    StringRef name = plain.getName();
    if (!name.consume_back(kPlainHelperSuffix) || module.getFunction(name) == nullptr) continue;
    SmallVector<Function*, 2> entries{module.getFunction(name)};
    if (Function* checked = module.getFunction(checkedNameOf(name))) entries.push_back(checked);
    versions.emplace_back(&plain, entries);
  }
  return versions;
}

void eraseUnusedPlainVersions(Module& module) {
  for (bool hasErased = true; std::exchange(hasErased, false);) {
    for (Function& function : make_early_inc_range(module)) {
      if (!function.getName().ends_with(kPlainHelperSuffix) || !function.use_empty()) continue;
      function.eraseFromParent();
      hasErased = true;
    }
  }
}

void budgetWholeProgram(Module& module, ArrayRef<KernelVariants> kernels,
                        ArrayRef<Function*> plains, const DeviceOptions& options) {
  for (const KernelVariants& kernel : kernels) {
    if (kernel.plain() != nullptr && options.registerLimit != 0 &&
        obeysCommandLine(*kernel.plain())) {
      cap(*kernel.plain(), underLimit(kTiers.back(), options.registerLimit));
    }
  }
  const StringMap<Usage> needs =
      options.isOptimised() ? probeUsage(module, plains, options) : StringMap<Usage>();
  RegisterLimits limits;
  for (const KernelVariants& kernel : kernels) {
    if (kernel.plain() == nullptr) continue;
    const unsigned plain =
        std::max(needs.lookup(kernel.plain()->getName()).registers, options.plainRegisters);
    const unsigned alwaysFits = chooseLimits(kernel, plain, limits);
    // The driver has ptxas compile each function once for all its callers, which can take more.
    if (plain != 0 && makesCallsThatReturn(*kernel.plain())) cap(*kernel.plain(), alwaysFits);
    if (options.plainRegisters != 0 && kernel.lean() != nullptr &&
        limits[kernel.lean()] > tierOf(plain) && fitsTierOfPlain(*kernel.lean(), plain)) {
      limits[kernel.lean()] = tierOf(plain);
    }
    if (plain != 0) continue;
    limits.erase(kernel.lean());
    limits.erase(kernel.full());
    if (alwaysFits == kTiers.back()) limits.erase(&kernel.selfContained());
  }
  for (const auto& [variant, limit] : limits) cap(*variant, limit);
  if (options.isOptimised()) isolateSlowCalls(module);
}

// A kernel's cap binds its callees in other files too, so each function gets its own limit.
void budgetForLinking(Module& module, ArrayRef<KernelVariants> kernels,
                      SmallVector<Function*> plains, const DeviceOptions& options) {
  const auto entries = plainVersionsOfEntries(module);
  append_range(plains, make_first_range(entries));
  const StringMap<Usage> needs =
      options.isOptimised() ? probeUsage(module, plains, options) : StringMap<Usage>();
  const unsigned functionLimit =
      options.functionRegisterLimit != 0 ? options.functionRegisterLimit : options.registerLimit;
  RegisterLimits limits;
  for (const KernelVariants& kernel : kernels) {
    if (kernel.plain() == nullptr) continue;
    unsigned plain = registersWithCallees(*kernel.plain(), needs);
    if (obeysCommandLine(*kernel.plain())) plain = underLimit(plain, options.registerLimit);
    RegisterLimits own;
    chooseLimits(kernel, plain, own);
    for (auto [variant, limit] : own) {
      if (obeysCommandLine(*variant)) limit = underLimit(limit, options.registerLimit);
      limits[variant] = std::min(limit, declaredLimit(*variant));
      if (!makesCallsThatReturn(*kernel.plain())) cap(*variant, limit);
    }
  }
  for (const auto& [plain, functions] : entries) {
    for (Function* function : functions)
      limits[function] = underLimit(tierOf(registersWithCallees(*plain, needs)), functionLimit);
  }
  // Without ptxas we do not know that the module will be linked, and it refuses limits if not.
  if (!options.ptxas.empty()) {
    limitLinkedRegisters(
        module, limits,
        underLimit(underLimit(kTiers.front(), functionLimit), options.registerLimit));
  }
  eraseUnusedPlainVersions(module);
}

}  // namespace

void budgetRegisters(Module& module, ArrayRef<KernelVariants> kernels,
                     const DeviceOptions& options) {
  SmallVector<Function*> plains;
  for (const KernelVariants& kernel : kernels) {
    if (kernel.plain() != nullptr && isWorthAsking(kernel)) plains.push_back(kernel.plain());
  }
  if (options.isWholeProgram) {
    budgetWholeProgram(module, kernels, plains, options);
  } else {
    budgetForLinking(module, kernels, plains, options);
  }
}

}  // namespace cudamem::pass
