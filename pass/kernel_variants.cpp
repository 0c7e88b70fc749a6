#include "kernel_variants.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "image_writer.h"
#include "restarts.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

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
  roots.close();
}

void setLaunchType(Function& twin, const KernelRoots& roots) {
  LLVMContext& context = twin.getContext();
  const unsigned last = twin.arg_size() - 1;
  Type* type =
      ArrayType::get(Type::getInt64Ty(context),
                     launchBytes(roots.all().size(), roots.windows().size()) / sizeof(uint64_t));
  twin.removeParamAttr(last, Attribute::ByVal);
  twin.addParamAttr(last, Attribute::getWithByValType(context, type));
  twin.addParamAttr(last, Attribute::getWithAlignment(context, Align(sizeof(uint64_t))));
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
      info_.uncheckedAccesses += accessesOf(instruction).uncheckedReason.empty() ? 0 : 1;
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

uint32_t launchBoundOf(const Function& kernel) {
  const StringRef extents = kernel.getFnAttribute("nvvm.maxntid").getValueAsString();
  if (extents.empty()) return 0;
  uint32_t threads = 1;
  for (const StringRef extent : split(extents, ',')) {
    if (uint32_t value = 0; !extent.getAsInteger(10, value)) threads *= value;
  }
  return threads;
}

KernelVariants::KernelVariants(Function& kernel, KernelPlan plan, HelperVersions& helpers,
                               SiteTable& sites, Effort effort)
    : kernel_(&kernel), plan_(std::move(plan)), sites_(&sites), effort_(effort) {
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
  plain_ = copyAs(abi::kPlainInfix, false);
  helpers.callPlain(*plain_);
  helpers.callChecked(kernel);
  dropPromises(kernel);
  if (!hasRoomForBounds(kernel)) return;
  full_ = copyAs(abi::kFullInfix, true);
  if (effort == Effort::Optimised) lean_ = copyAs(abi::kLeanInfix, true);
}

Function* KernelVariants::copyAs(const char* infix, bool takesBounds) {
  SmallVector<Type*> parameters(kernel_->getFunctionType()->params());
  if (takesBounds) parameters.push_back(PointerType::get(kernel_->getContext(), kGenericSpace));
  Function* copy = Function::Create(
      FunctionType::get(kernel_->getReturnType(), parameters, false), GlobalValue::WeakODRLinkage,
      withModuleId(kernel_->getName() + infix, info_.moduleId), kernel_->getParent());
  copyBody(*kernel_, *copy);
  if (takesBounds) setLaunchType(*copy, plan_.roots);
  return copy;
}

CheckedSummary KernelVariants::checkLean(const SourceMarks& marks) {
  CheckedFunction lean{*lean_, Variant::Lean, &plan_.roots, info_.kernelId,
                       plan_.provesEveryAccess};
  const WeakVH restart = placeRestarts(lean, marks, *sites_);  // It may turn out to be dead.
  const CheckedSummary summary = checkFunction(lean, marks, *sites_, effort_);
  if (restart != nullptr) {
    Function* fallback = makeFallback(*plain_);
    checkFunction({*fallback, Variant::Callee}, marks, *sites_, effort_);
    finishRestarts(lean, *cast<BasicBlock>(restart), *fallback, *sites_);
  }
  return summary;
}

void KernelVariants::check(const SourceMarks& marks) {
  const auto checkAs = [&](Function& function, Variant variant) {
    return checkFunction({function, variant, &plan_.roots, info_.kernelId}, marks, *sites_,
                         effort_);
  };
  if (plain_ != nullptr) {
    info_.flags |= abi::kHasPlain;
    checkAs(*kernel_, Variant::OwnName);
  }
  // Lean goes first, in case there are not windows enough for both.
  if (lean_ != nullptr) {
    const CheckedSummary summary = checkLean(marks);
    info_.flags |= summary.checksAnything ? abi::kHasLean : abi::kProofCoversAll;
    if (summary.readsTable) info_.flags |= abi::kLeanReadsTable;
    if (!summary.checksAnything) std::exchange(lean_, nullptr)->eraseFromParent();
  }
  if (full_ != nullptr) {
    info_.flags |= abi::kHasFull;
    if (checkAs(*full_, Variant::Full).readsTable) info_.flags |= abi::kFullReadsTable;
  }
  for (Function* twin : {full_, lean_}) {
    if (twin != nullptr) setLaunchType(*twin, plan_.roots);
  }
  writeKernelInfo(*kernel_, info_, plan_);
}

}  // namespace cudamem::pass
