#include "variants/helper_versions.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/CallPromotionUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "bounds/check.h"
#include "bounds/device_heap.h"
#include "bounds/scopes.h"
#include "bounds/stack_depth.h"
#include "bounds/traps.h"
#include "ir/checked_calls.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr size_t kMaxGuesses = 4;

SmallVector<CallInst*> callsIn(Function& function) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(function)) {
    if (auto* call = dyn_cast<CallInst>(&instruction)) calls.push_back(call);
  }
  return calls;
}

bool needsVersionsItself(Function& function) {
  if (function.getReturnType()->isPointerTy() || mayReturnItsLocals(function) ||
      isRecursive(function))
    return true;
  return any_of(instructions(function), [](Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return (call != nullptr && call->isIndirectCall()) || isTrap(instruction) ||
           isHeapCall(instruction) || (callee != nullptr && isInOtherModule(*callee)) ||
           accessesOf(instruction).byHandle || !accessesOf(instruction).matrices.empty() ||
           !all_of(accessesOf(instruction).list, isPlainlyInside);
  });
}

}  // namespace

HelperVersions::HelperVersions(Module& module, const DeviceOptions& options) : options_(options) {
  const auto canVersion = [](const Function& function) {
    return !isKernel(function) && !isExempt(function) && !function.isVarArg() &&
           !function.isInterposable();
  };
  for (Function& function : module) {
    if (function.isDeclaration() || isKernel(function)) continue;
    if (isExempt(function)) {
      exempt_.push_back(&function);
    } else if (!canVersion(function)) {
      checkedInPlace_.push_back(&function);
    } else if (needsVersionsItself(function)) {
      versioned_.insert(&function);
    }
  }
  for (size_t next = 0; next < versioned_.size(); ++next) {
    for (const Use& use : versioned_[next]->uses()) {
      auto* call = dyn_cast<CallInst>(use.getUser());
      if (call != nullptr && call->isCallee(&use) && canVersion(*call->getFunction())) {
        versioned_.insert(call->getFunction());
      }
    }
  }
  copy_if(versioned_, std::back_inserter(addressTaken_),
          [](const Function* function) { return function->hasAddressTaken(); });
}

Function* HelperVersions::plainOf(Function& original) {
  if (Function* known = plain_.lookup(&original)) return known;
  ValueToValueMapTy map;
  Function* plain = CloneFunction(&original, map);
  plain->setName(original.getName() + kPlainHelperSuffix);
  plain->setLinkage(GlobalValue::InternalLinkage);
  plain_[&original] = plain;
  callPlain(*plain);
  return plain;
}

Function* HelperVersions::checkedOf(Function& original) {
  if (Function* known = checked_.lookup(&original)) return known;
  Function* checked = declareChecked(original);
  checked_[&original] = checked;
  toCheck_.push_back({*checked, options_});
  if (original.isDeclaration()) {
    // If we compiled that file too, the linker takes its definition instead.
    defineCheckedAsCall(original, *checked);
    checked->setLinkage(GlobalValue::WeakAnyLinkage);
    callsOtherModules_ = true;
    return checked;
  }
  copyBodyToChecked(original, *checked);
  checked->setLinkage(GlobalValue::InternalLinkage);
  if (original.hasExternalLinkage() && !options_.isWholeProgram) exportChecked(*checked);
  callChecked(*checked);
  return checked;
}

void HelperVersions::callPlain(Function& caller) {
  for (CallInst* call : callsIn(caller)) {
    Function* callee = call->getCalledFunction();
    if (versioned_.contains(callee)) call->setCalledFunction(plainOf(*callee));
  }
}

// Bounds and the launch tag do not survive a call through a pointer, so try the few likely targets.
void HelperVersions::guessIndirectCalls(Function& caller) {
  for (CallInst* call : callsIn(caller)) {
    if (!call->isIndirectCall()) continue;
    const auto targets = to_vector(make_filter_range(addressTaken_, [&](Function* target) {
      return target->getFunctionType() == call->getFunctionType() &&
             isLegalToPromote(*call, target);
    }));
    if (targets.size() > kMaxGuesses) continue;
    for (Function* target : targets) promoteCallWithIfThenElse(*call, target);
  }
}

void HelperVersions::callChecked(Function& caller) {
  guessIndirectCalls(caller);
  for (CallInst* call : callsIn(caller)) {
    Function* callee = call->getCalledFunction();
    if (callee != nullptr && (versioned_.contains(callee) || isInOtherModule(*callee))) {
      redirectToChecked(*call, *checkedOf(*callee));
    }
  }
}

void HelperVersions::becomeWrapper(Function& original) {
  const GlobalValue::LinkageTypes linkage = original.getLinkage();
  original.deleteBody();
  original.setLinkage(linkage);
  defineAsCallOfChecked(original, *checked_.lookup(&original));
  toCheck_.push_back({original, options_, abi::Variant::SelfContained});
}

std::vector<CheckedFunction> HelperVersions::finish() {
  for (Function* function : exempt_) callPlain(*function);
  for (Function* function : checkedInPlace_) {
    callChecked(*function);
    dropPromises(*function);
    toCheck_.push_back({*function, options_, abi::Variant::SelfContained});
  }
  SmallVector<Function*> entries;
  SmallVector<Function*> unused;
  for (Function* function : versioned_) {
    const bool isEntry = is_contained(addressTaken_, function) ||
                         (!function->isDiscardableIfUnused() && !options_.isWholeProgram);
    (isEntry ? entries : unused).push_back(function);
  }
  for (Function* function : entries) {
    checkedOf(*function);
    if (!options_.isWholeProgram) plainOf(*function);
  }
  for (Function* function : entries) becomeWrapper(*function);
  for (Function* function : unused) function->dropAllReferences();
  for (Function* function : unused) {
    function->removeDeadConstantUsers();
    function->eraseFromParent();
  }
  return std::move(toCheck_);
}

}  // namespace cudamem::pass
