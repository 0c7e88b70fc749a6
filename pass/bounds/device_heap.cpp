#include "bounds/device_heap.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "bounds/device_library.h"

using namespace llvm;

namespace cudamem::pass {

namespace {

// Calls that free, or may lead to a function that does.
SetVector<Instruction*> freeingCalls(Module& module) {
  SetVector<Instruction*> calls;
  SmallVector<Instruction*> indirect;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      const auto* call = dyn_cast<CallInst>(&instruction);
      if (call != nullptr && call->isIndirectCall()) indirect.push_back(&instruction);
      if (isCallTo(instruction, LibraryFunction::Free)) calls.insert(&instruction);
    }
  }
  if (!calls.empty()) calls.insert_range(indirect);
  for (size_t next = 0; next < calls.size(); ++next) {
    for (User* user : calls[next]->getFunction()->users()) {
      if (auto* call = dyn_cast<CallInst>(user)) calls.insert(call);
    }
  }
  return calls;
}

bool outlivesFree(CallInst& lookup, ArrayRef<Instruction*> frees) {
  SetVector<const Instruction*> users;
  users.insert(&lookup);
  for (size_t next = 0; next < users.size(); ++next) {
    if (isa<ReturnInst>(users[next])) return true;
    // Past a test or a call, the value is no longer the bounds.
    if (next != 0 && isa<CmpInst, CallInst>(users[next]) && !isa<IntrinsicInst>(users[next]))
      continue;
    for (const User* user : users[next]->users()) users.insert(cast<Instruction>(user));
  }
  users.remove(&lookup);

  SmallPtrSet<const BasicBlock*, 16> entered;
  SmallVector<const Instruction*> pending(frees);
  while (!pending.empty()) {
    const Instruction* at = pending.pop_back_val();
    const BasicBlock* block = at->getParent();
    for (; at != nullptr && at != &lookup; at = at->getNextNode()) {
      if (users.contains(at)) return true;
    }
    if (at != nullptr) continue;
    for (const BasicBlock* next : successors(block)) {
      if (entered.insert(next).second) pending.push_back(&next->front());
    }
  }
  return false;
}

}  // namespace

bool distrustFreedBounds(Module& module) {
  DenseMap<const Function*, SmallVector<Instruction*>> frees;
  for (Instruction* call : freeingCalls(module)) frees[call->getFunction()].push_back(call);
  bool allocates = false;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      allocates |= isCallTo(instruction, LibraryFunction::Malloc);
      if (frees.empty() || !isCallTo(instruction, LibraryFunction::Lookup)) continue;
      auto& lookup = cast<CallInst>(instruction);
      if (outlivesFree(lookup, frees.lookup(&function))) {
        lookup.setArgOperand(lookup.arg_size() - 1, ConstantInt::getTrue(module.getContext()));
      }
    }
  }
  return allocates || !frees.empty();
}

bool isHeapCall(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr && callee->isDeclaration() && call->arg_size() == 1 &&
         (callee->getName() == "malloc" || callee->getName() == "free");
}

void trackDeviceHeap(Function& function, BoundsBuilder& bounds, const SourceMarks& marks,
                     SiteTable& sites) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (!isHeapCall(instruction)) continue;
    auto& call = cast<CallInst>(instruction);
    IRBuilder<> builder(&call);
    Value* place = bounds.callerAt(call);
    Value* site = builder.getInt32(sites.addSite({.place = marks.factsOf(call).places[0]}));
    if (call.getType()->isVoidTy()) {
      callLibrary(builder, LibraryFunction::Free,
                  {call.getArgOperand(0), place, site, bounds.launchTag(), bounds.caller()});
    } else {
      call.replaceAllUsesWith(
          callLibrary(builder, LibraryFunction::Malloc, {call.getArgOperand(0), place}));
    }
    call.eraseFromParent();
  }
}

}  // namespace cudamem::pass
