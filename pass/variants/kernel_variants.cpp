#include "variants/kernel_variants.h"

#include <llvm/ADT/Statistic.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "bounds/fallback.h"
#include "bounds/handle_checks.h"
#include "bounds/restarts.h"
#include "image/image_writer.h"

#define DEBUG_TYPE "cudamem"

using namespace llvm;

namespace cudamem::pass {
namespace {

ALWAYS_ENABLED_STATISTIC(kernels, "Kernels checked");
ALWAYS_ENABLED_STATISTIC(whollyProved, "Kernels that need no check if their launch proof holds");
ALWAYS_ENABLED_STATISTIC(impossible, "Instructions that cannot be checked");

constexpr uint64_t kMaxParameterBytes = 32764;

uint64_t launchBytes(size_t rootCount, size_t windowCount) {
  return sizeof(abi::LaunchHeader) + rootCount * sizeof(abi::Bounds) +
         windowCount * sizeof(abi::Window);
}

void findRoots(Function& kernel, KernelRoots& roots) {
  PointerOrigins origins(kernel, &roots);
  for (Instruction& instruction : instructions(kernel)) {
    for (const Access& access : accessesOf(instruction).list) {
      origins.originOf(access.address(), access.space);
    }
    // The pointer may be on its way to a callee, or to a stack slot that will be promoted.
    for (Value* operand : instruction.operand_values()) {
      if (isa<CallBase, StoreInst>(instruction) && operand->getType()->isPointerTy()) {
        origins.originOf(operand, abi::Space::Unknown);
      }
    }
  }
  findTensorMapRoots(kernel, roots);
  roots.close();
}

void setLaunchType(Function& variant, const KernelRoots& roots) {
  LLVMContext& context = variant.getContext();
  const unsigned last = variant.arg_size() - 1;
  Type* type =
      ArrayType::get(Type::getInt64Ty(context),
                     launchBytes(roots.all().size(), roots.windows().size()) / sizeof(uint64_t));
  variant.removeParamAttr(last, Attribute::ByVal);
  variant.addParamAttr(last, Attribute::getWithByValType(context, type));
  variant.addParamAttr(last, Attribute::getWithAlignment(context, Align(sizeof(uint64_t))));
}

bool hasRoomForBounds(const Function& kernel) {
  const std::vector<abi::ParamInfo> parameters = parametersOf(kernel);
  const uint64_t used =
      parameters.empty() ? 0 : parameters.back().offsetBytes + parameters.back().sizeBytes;
  return alignTo(used, sizeof(uint64_t)) +
             launchBytes(KernelRoots::kMaxRoots, KernelRoots::kMaxWindows) <=
         kMaxParameterBytes;
}

// What the kernel and everything that it calls tell the runtime.
class CallSurvey {
 public:
  explicit CallSurvey(abi::KernelInfo& info) : info_(info) {}

  void visit(Function& function) {
    if (!seen_.insert(&function).second) {
      if (open_.contains(&function)) info_.flags |= abi::kUnboundedStack;
      return;
    }
    open_.insert(&function);
    for (Instruction& instruction : instructions(function)) {
      const Accesses accesses = accessesOf(instruction);
      info_.uncheckedAccesses += accesses.uncheckedReason.empty() ? 0 : 1;
      if (usesTexture(accesses)) info_.flags |= abi::kUsesTextures;
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call == nullptr) continue;
      if (call->isIndirectCall()) info_.flags |= abi::kUnboundedStack;
      if (Function* callee = call->getCalledFunction()) {
        if (callee->getName().contains("LaunchDevice")) info_.flags |= abi::kLaunchesKernels;
        visit(*callee);
      }
    }
    open_.erase(&function);
  }

 private:
  abi::KernelInfo& info_;
  SmallPtrSet<const Function*, 16> seen_;
  SmallPtrSet<const Function*, 8> open_;
};

}  // namespace

KernelVariants::KernelVariants(Function& kernel, KernelPlan plan, Allowance allowance,
                               HelperVersions& helpers, SiteTable& sites,
                               const DeviceOptions& options, Function* before)
    : kernel_(&kernel),
      plan_(std::move(plan)),
      needsSimpleChecks_(allowance.needsSimpleChecks),
      options_(&options) {
  info_.moduleId = sites.moduleId();
  info_.kernelId = std::max<uint32_t>(xxh3_64bits(kernel.getName()), 1);
  info_.maxThreads = launchBoundOf(kernel);
  sites.addKernel(info_.kernelId, kernel.getName());
  CallSurvey(info_).visit(kernel);
  if (isExempt(kernel)) {
    info_.flags |= abi::kExempt;
    helpers.callPlain(kernel);
    return;
  }
  findRoots(kernel, plan_.roots);
  plain_ = copyAs(abi::Variant::Plain, before != nullptr ? *before : kernel);
  helpers.callPlain(*plain_);
  helpers.callChecked(kernel);
  dropPromises(kernel);
  if (!hasRoomForBounds(kernel)) return;
  if (allowance.full) full_ = copyAs(abi::Variant::Full, kernel);
  if (allowance.lean && options.isOptimised()) lean_ = copyAs(abi::Variant::Lean, kernel);
}

Function* KernelVariants::copyAs(abi::Variant variant, Function& source) {
  const bool takesBounds = abi::infoOf(variant).takesBounds;
  SmallVector<Type*> parameters(kernel_->getFunctionType()->params());
  if (takesBounds) parameters.push_back(PointerType::get(kernel_->getContext(), kGenericSpace));
  Function* copy = Function::Create(
      FunctionType::get(kernel_->getReturnType(), parameters, false), GlobalValue::WeakODRLinkage,
      withModuleId(kernel_->getName() + abi::infoOf(variant).infix, info_.moduleId),
      kernel_->getParent());
  copyBody(source, *copy);
  if (takesBounds) setLaunchType(*copy, plan_.roots);
  return copy;
}

CheckedSummary KernelVariants::checkLean(const SourceMarks& marks, SiteTable& sites) {
  CheckedFunction lean{*lean_,       *options_,      abi::Variant::Lean,
                       &plan_.roots, info_.kernelId, plan_.provesEveryAccess};
  // It may turn out to be dead. Its fallback has every check of the kernel.
  const WeakVH restart = needsSimpleChecks_ ? nullptr : placeRestarts(lean, marks, sites);
  const CheckedSummary summary = checkFunction(lean, marks, sites);
  removeUnreachableBlocks(*lean_);
  if (restart == nullptr) return summary;
  const Fallback fallback = makeFallback(*kernel_, plan_.roots);
  const bool readsTable = checkFunction({*fallback.function, *options_}, marks, sites).readsTable;
  callFallback(lean, *cast<BasicBlock>(restart), fallback, sites);
  return {.checksAnything = true, .readsTable = summary.readsTable || readsTable};
}

void KernelVariants::check(const SourceMarks& marks, SiteTable& sites) {
  const auto checkAs = [&](Function& function, abi::Variant variant) {
    CheckedFunction checked{function, *options_, variant, &plan_.roots, info_.kernelId};
    checked.needsSimpleChecks = needsSimpleChecks_;
    return checkFunction(checked, marks, sites);
  };
  // Lean goes first: its fallback copies the kernel, and there may not be windows for Full too.
  if (lean_ != nullptr) {
    const CheckedSummary summary = checkLean(marks, sites);
    info_.flags |= summary.checksAnything ? abi::kHasLean : abi::kProofCoversAll;
    if (summary.readsTable) info_.flags |= abi::kLeanReadsTable;
    if (!summary.checksAnything) std::exchange(lean_, nullptr)->eraseFromParent();
  }
  if (plain_ != nullptr) {
    info_.flags |= abi::kHasPlain;
    checkAs(*kernel_, abi::Variant::SelfContained);
  }
  if (full_ != nullptr) {
    info_.flags |= abi::kHasFull;
    if (checkAs(*full_, abi::Variant::Full).readsTable) info_.flags |= abi::kFullReadsTable;
  }
  for (Function* variant : {full_, lean_}) {
    if (variant != nullptr) setLaunchType(*variant, plan_.roots);
  }
  kernels += plain_ != nullptr ? 1 : 0;
  whollyProved += has(abi::kProofCoversAll) ? 1 : 0;
  impossible += info_.uncheckedAccesses;
  writeKernelInfo(*kernel_, info_, plan_);
}

}  // namespace cudamem::pass
