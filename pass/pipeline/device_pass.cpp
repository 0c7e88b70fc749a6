#include "pipeline/device_pass.h"

#include <llvm/ADT/StableHashing.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/xxhash.h>

#include "analysis/waiting_loops.h"
#include "bounds/block_exits.h"
#include "bounds/constant_faults.h"
#include "bounds/coverage.h"
#include "bounds/device_heap.h"
#include "bounds/device_library.h"
#include "bounds/function_checks.h"
#include "bounds/giant_functions.h"
#include "bounds/handle_checks.h"
#include "bounds/lifetimes.h"
#include "bounds/scopes.h"
#include "bounds/shared_watch.h"
#include "bounds/warpgroups.h"
#include "image/image_writer.h"
#include "ir/annotations.h"
#include "ir/narrowing.h"
#include "ir/pointer_marks.h"
#include "marks/member_arrays.h"
#include "prove/infer_pointers.h"
#include "prove/shared_indices.h"
#include "variants/check_budget.h"
#include "variants/helper_versions.h"
#include "variants/inlined_calls.h"
#include "variants/quick_callees.h"
#include "variants/register_budget.h"
#include "variants/stack_growth.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr unsigned kModuleIdBits = 64 - abi::kHandleIndexBits;

// The same for the same input, so that builds can be reproduced.
uint64_t moduleIdOf(const Module& module) {
  SmallVector<stable_hash> parts{xxh3_64bits(module.getSourceFileName()),
                                 StructuralHash(module, /*DetailedHash=*/true)};
  for (const DICompileUnit* unit : module.debug_compile_units()) {
    parts.push_back(xxh3_64bits(unit->getDirectory()));
  }
  for (const Function& function : module) {
    parts.push_back(xxh3_64bits(function.getName()));
    parts.push_back(xxh3_64bits(function.getFnAttribute("target-cpu").getValueAsString()));
    for (const Instruction& instruction : instructions(function)) {
      if (const DebugLoc& location = instruction.getDebugLoc()) parts.push_back(location.getLine());
    }
  }
  return std::max<uint64_t>(stable_hash_combine(parts) >> (64 - kModuleIdBits), 1);
}

SmallVector<Function*> definitions(Module& module) {
  return to_vector(make_pointer_range(make_filter_range(
      module, [](const Function& function) { return !function.isDeclaration(); })));
}

}  // namespace

bool isUncheckedDeviceModule(const Module& module) {
  return module.getTargetTriple().isNVPTX() && module.getNamedGlobal(abi::kStateSymbol) == nullptr;
}

DevicePass::DevicePass(Module& module, DeviceOptions options)
    : module_(module), options_(std::move(options)) {}

void DevicePass::runAllStages() {
  markSources();
  if (options_.isOptimised()) prove();
  check();
  fit();
}

void DevicePass::markSources() {
  adoptClusterDims(module_);
  if (options_.boundsMembers) narrowMemberArrays(module_, options_);
  adoptNarrowingCalls(module_);
  marks_.noteFunctions(module_);
  for (Function& function : module_) marks_.refresh(function);
}

void DevicePass::keepFaults(Function& function) {
  widenSettledMembers(function);
  hideConstantFaults(function);
  markExpiredAccesses(function);
}

void DevicePass::prove() {
  removeMarks(module_, PointerMark::Pinned);
  repairNarrowings(module_);
  for (Function* function : definitions(module_)) prove(*function);
}

void DevicePass::prove(Function& function) {
  if (isKernel(function)) keepTensorMapsInPlace(function);
  inferPointers(function);
  marks_.refresh(function);
  signSharedIndices(function);
  const bool isDead = options_.isWholeProgram && !isKernel(function) && function.use_empty();
  if (!options_.useProofs || isDead || isExempt(function)) return;
  KernelPlan plan = proveAccesses(function, marks_, options_);
  if (isKernel(function)) plans_[function.getName()] = std::move(plan);
}

DenseMap<Function*, Function*> DevicePass::inlineCalls(ArrayRef<Function*> functions) {
  DenseMap<Function*, Function*> untouched;
  if (!options_.isOptimised() || !options_.useProofs) return untouched;
  CallInliner inliner;
  for (Function* kernel : functions) {
    if (!isKernel(*kernel) || isExempt(*kernel) || kernel->hasOptNone()) continue;
    if (Function* before = inliner.inlineIntoKernel(*kernel)) {
      untouched[kernel] = before;
      prove(*kernel);
      marks_.settle(*before);
    }
  }
  return untouched;
}

const KernelPlan* DevicePass::planOf(const Function& kernel) const {
  const auto found = plans_.find(kernel.getName());
  return found != plans_.end() ? &found->second : nullptr;
}

void DevicePass::check() {
  removeMarks(module_, PointerMark::Opaque);
  removeMarks(module_, PointerMark::Pinned);
  repairNarrowings(module_);
  const SmallVector<Function*> functions = definitions(module_);
  const std::vector<GlobalVariable*> data = dataOf(module_);
  if (functions.empty() && data.empty()) return;
  SiteTable sites(moduleIdOf(module_));
  const DenseMap<Function*, Function*> untouched = inlineCalls(functions);
  for (Function* function : functions) {
    marks_.settle(*function);
    if (isExempt(*function)) remarkOnExemptFunction(*function);
  }

  measureRecursion(module_, options_);
  const bool countsExits = noteClusterAccesses(module_);
  const FunctionSet waiting = functionsThatMayWait(module_, options_);
  const auto allowances = shareBudget(functions, marks_);
  HelperVersions helpers(module_, options_);
  for (Function* function : functions) {
    if (!isKernel(*function)) continue;
    Function* before = untouched.lookup(function);
    kernels_.emplace_back(*function, std::move(plans_[function->getName()]),
                          allowances.at(function), helpers, sites, options_, before);
    if (before != nullptr) before->eraseFromParent();
    if (waiting.contains(function)) kernels_.back().noteThatItMayWait();
  }
  const std::vector<CheckedFunction> others = helpers.finish();

  noteDynamicStack(module_);
  linkDeviceLibrary(module_, sites.moduleId());
  for (const CheckedFunction& function : others) checkFunction(function, marks_, sites);
  for (KernelVariants& kernel : kernels_) {
    kernel.check(marks_, sites);
    if (kernel.full() == nullptr || !hasWatchedBody(*kernel.full())) continue;
    amendKernelInfo(kernel.selfContained(),
                    [](abi::KernelInfo& info) { info.flags |= abi::kWatchesShared; });
  }
  removeNarrowings(module_);
  removeMarks(module_, PointerMark::Expired);
  removeMarks(module_, PointerMark::Watched);
  dropConstantWrites(module_);
  const bool usesHeap = distrustFreedBounds(module_);
  finishDeviceLibrary(module_, options_.isOptimised() ? HotFunctions::Inline : HotFunctions::Call);
  for (const KernelVariants& kernel : kernels_) {
    for (Function* variant : {kernel.lean(), kernel.full()}) {
      if (variant != nullptr && multipliesAsynchronously(*variant)) callDirectCopies(*variant);
    }
  }
  if (options_.isOptimised()) makeCalleesQuick(module_);
  splitGiantFunctions(module_);

  writeModuleInfo(module_,
                  (helpers.callsOtherModules() ? abi::kCallsOtherModules : 0U) |
                      (usesHeap ? abi::kUsesDeviceHeap : 0U) |
                      (countsExits ? abi::kCountsExits : 0U) |
                      (options_.isWholeProgram ? 0U : abi::kIsRelocatable),
                  data, sites);
  for (Function& function : module_) SourceMarks::strip(function);
  if (verifyModule(module_, &errs())) {
    reportFatalInternalError("cudamem: the checked code is malformed; this is our fault");
  }
}

void DevicePass::fit() {
  budgetRegisters(module_, kernels_, options_);
  measureStackGrowth(module_, kernels_, options_);
}

}  // namespace cudamem::pass
