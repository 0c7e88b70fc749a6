#include "bounds/lifetimes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/StackLifetime.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "analysis/accesses.h"
#include "bounds/scopes.h"
#include "ir/checked_calls.h"
#include "ir/pointer_marks.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr size_t kMaxFollowed = 256;

// Where a variable's address goes within its function.
struct Flow {
  SmallVector<Use*> accesses;
  SmallVector<Use*> arguments;  // Of calls to checked versions.
  SmallVector<Use*> stores;     // Of the address itself, into other local variables.
};

// The optimiser may load from any variable ahead of the test that guards the load. It then drops
// the load's line, or chooses between the values.
bool mayBeSpeculated(const Instruction& access) {
  return isa<LoadInst>(access) && (!access.getDebugLoc() || access.getDebugLoc().getLine() == 0 ||
                                   all_of(access.users(), IsaPred<SelectInst>));
}

bool isAddressOfAccess(const Use& use) {
  auto* user = cast<Instruction>(use.getUser());
  return any_of(accessesOf(*user).list,
                [&](const Access& access) { return access.addressOperand == use.getOperandNo(); });
}

template <class Visit>
void forEachDerivedUse(ArrayRef<Value*> starts, Visit visit) {
  SmallSetVector<Value*, 16> pointers(starts.begin(), starts.end());
  for (size_t next = 0; next < std::min(pointers.size(), kMaxFollowed); ++next) {
    for (Use& use : pointers[next]->uses()) {
      if (isa<GetElementPtrInst, PHINode, SelectInst>(use.getUser())) {
        pointers.insert(use.getUser());
        continue;
      }
      visit(use);
      // A function may return its argument.
      if (!isa<CallInst>(use.getUser())) continue;
      for (User* result : use.getUser()->users()) {
        if (hasPassedBounds(*result)) pointers.insert(result);
      }
    }
  }
}

Flow flowOf(ArrayRef<Value*> pointers) {
  Flow flow;
  forEachDerivedUse(pointers, [&](Use& use) {
    auto* user = cast<Instruction>(use.getUser());
    const auto* store = dyn_cast<StoreInst>(user);
    if (store != nullptr && use.getOperandNo() != StoreInst::getPointerOperandIndex()) {
      if (isa<AllocaInst>(getUnderlyingObject(store->getPointerOperand())))
        flow.stores.push_back(&use);
    } else if (isa<LoadInst, StoreInst>(user) || isAddressOfAccess(use)) {
      if (!mayBeSpeculated(*user)) flow.accesses.push_back(&use);
    } else if (callsCheckedVersion(*user)) {
      flow.arguments.push_back(&use);
    }
  });
  return flow;
}

// The accesses through any pointer that is loaded from where these stores go, or from a copy of it.
SmallVector<Use*> accessesThrough(ArrayRef<Use*> stores) {
  SmallSetVector<Value*, 4> holders;
  const auto addHolders = [&](ArrayRef<Use*> each) {
    for (const Use* store : each)
      holders.insert(getUnderlyingObject(getLoadStorePointerOperand(store->getUser())));
  };
  addHolders(stores);
  SmallVector<Use*> accesses;
  for (size_t next = 0; next < holders.size(); ++next) {
    SmallVector<Value*> loaded;
    forEachDerivedUse(holders[next], [&](Use& use) {
      if (isa<LoadInst>(use.getUser()) && use.getUser()->getType()->isPointerTy()) {
        loaded.push_back(use.getUser());
      } else if (auto* copy = dyn_cast<MemTransferInst>(use.getUser())) {
        Value* target = getUnderlyingObject(copy->getDest());
        if (isa<AllocaInst>(target)) holders.insert(target);
      }
    });
    const Flow flow = flowOf(loaded);
    append_range(accesses, flow.accesses);
    addHolders(flow.stores);
  }
  return accesses;
}

SmallVector<AllocaInst*> variablesWithLifetimes(Function& function) {
  SmallVector<AllocaInst*> variables;
  for (Instruction& instruction : function.getEntryBlock()) {
    auto* variable = dyn_cast<AllocaInst>(&instruction);
    if (variable != nullptr && variable->isStaticAlloca() &&
        any_of(variable->users(), IsaPred<LifetimeIntrinsic>)) {
      variables.push_back(variable);
    }
  }
  return variables;
}

void wrap(Use& use, PointerMark mark, ArrayRef<Value*> operands) {
  IRBuilder<> builder(cast<Instruction>(use.getUser()));
  use.set(emitMark(builder, mark, operands));
}

enum class Stage : uint8_t { Optimising, Final };

void markUsesAfterEnds(Function& function, Stage stage) {
  const SmallVector<AllocaInst*> variables = variablesWithLifetimes(function);
  if (variables.empty()) return;
  StackLifetime lifetimes(function, variables, StackLifetime::LivenessType::May);
  lifetimes.run();
  SmallVector<std::pair<Use*, AllocaInst*>> expired;
  SmallSetVector<Use*, 4> pinned;
  for (AllocaInst* variable : variables) {
    const auto comesAfterEnd = [&](const Use* use) {
      const auto* user = cast<Instruction>(use->getUser());
      return lifetimes.isReachable(user) && !lifetimes.isAliveAfter(variable, user);
    };
    const Flow flow = flowOf(variable);
    for (Use* use : concat<Use* const>(flow.accesses, flow.arguments)) {
      if (comesAfterEnd(use)) expired.emplace_back(use, variable);
    }
    if (stage == Stage::Optimising && any_of(accessesThrough(flow.stores), comesAfterEnd))
      pinned.insert_range(flow.stores);
  }
  for (const auto& [use, variable] : expired)
    wrap(*use, PointerMark::Expired, {use->get(), variable});
  for (Use* use : pinned) wrap(*use, PointerMark::Pinned, {use->get()});
}

}  // namespace

void markExpiredAccesses(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (isMark(instruction, PointerMark::Pinned)) removeMark(cast<CallInst>(instruction));
  }
  markUsesAfterEnds(function, Stage::Optimising);
}

void markExpiredPointers(Function& function) {
  markUsesAfterEnds(function, Stage::Final);
  for (BasicBlock& block : function) {
    auto* exit = dyn_cast<ReturnInst>(block.getTerminator());
    if (exit == nullptr || returnedPointer(*exit) == nullptr) continue;
    Use& pointer = cast<User>(exit->getReturnValue())
                       ->getOperandUse(InsertValueInst::getInsertedValueOperandIndex());
    for (Value* variable : escapingLocals(function))
      wrap(pointer, PointerMark::Expired, {pointer.get(), variable});
  }
}

}  // namespace cudamem::pass
