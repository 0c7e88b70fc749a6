#include "variants/pointer_slots.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/SROA.h>

#include "analysis/accesses.h"
#include "analysis/pointer_origin.h"
#include "bounds/lifetimes.h"
#include "ir/pointer_marks.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// A struct that another points to is free in the next round.
constexpr unsigned kMaxRounds = 3;

bool holdsPointersSafely(AllocaInst& slot) {
  bool mayGivePointer = false;
  SmallVector<Use*> pending(make_pointer_range(slot.uses()));
  while (!pending.empty()) {
    const Use& use = *pending.pop_back_val();
    auto& user = *cast<Instruction>(use.getUser());
    if (isa<GetElementPtrInst, AddrSpaceCastInst>(user)) {
      append_range(pending, make_pointer_range(user.uses()));
      continue;
    }
    if (user.isLifetimeStartOrEnd()) continue;
    const bool isGood =
        isa<LoadInst, StoreInst, MemIntrinsic>(user) &&
        any_of(accessesOf(user).list, [&](const Access& access) {
          return access.addressOperand == use.getOperandNo() && isPlainlyInside(access);
        });
    if (!isGood) return false;
    mayGivePointer |= user.getType()->isPointerTy() || isa<MemTransferInst>(user);
  }
  return mayGivePointer;
}

bool promoteOnce(Function& function) {
  SmallVector<AllocaInst*> slots;
  for (Instruction& instruction : instructions(function)) {
    if (auto* slot = dyn_cast<AllocaInst>(&instruction)) slots.push_back(slot);
  }
  const size_t count = slots.size();
  erase_if(slots, [&](AllocaInst* slot) { return holdsPointersSafely(*slot); });
  if (slots.size() == count) return false;

  // SROA spares a variable whose address is taken.
  SmallVector<Instruction*> holds;
  for (AllocaInst* slot : slots) {
    holds.push_back(new PtrToIntInst(slot, Type::getInt64Ty(function.getContext()), "",
                                     std::next(slot->getIterator())));
  }
  FunctionAnalysisManager analyses;
  PassBuilder().registerFunctionAnalyses(analyses);
  SROAPass(SROAOptions::PreserveCFG).run(function, analyses);
  for (Instruction* hold : holds) hold->eraseFromParent();
  return true;
}

// One that nothing has set would have no check.
void zeroUnsetPointers(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    for (Use& operand : instruction.operands()) {
      if (isa<UndefValue>(operand) && operand->getType()->isPointerTy())
        operand.set(Constant::getNullValue(operand->getType()));
    }
  }
}

}  // namespace

void promotePointerSlots(Function& function) {
  markExpiredAccesses(function);
  for (unsigned round = 0; round < kMaxRounds && promoteOnce(function); ++round) {
    zeroUnsetPointers(function);
    markExpiredAccesses(function);
  }
  removeMarks(*function.getParent(), PointerMark::Pinned);
}

}  // namespace cudamem::pass
