#include "analysis/first_changes.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace cudamem::pass {
namespace {

// A thread that begins again has new variables.
bool writesOwnVariable(const Instruction& instruction) {
  const Value* address = getLoadStorePointerOperand(&instruction);
  if (const auto* fill = dyn_cast<MemIntrinsic>(&instruction)) address = fill->getRawDest();
  if (address == nullptr || instruction.isVolatile()) return false;
  SmallVector<const Value*> objects;
  getUnderlyingObjects(address, objects);
  return all_of(objects, IsaPred<AllocaInst>);
}

bool isChange(const Instruction& instruction) {
  const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  return instruction.mayHaveSideEffects() && !writesOwnVariable(instruction) &&
         (intrinsic == nullptr || !intrinsic->isAssumeLikeIntrinsic());
}

}  // namespace

FirstChanges::FirstChanges(Function& function, function_ref<bool(Instruction&)> counts) {
  SmallVector<const BasicBlock*> pending;
  for (BasicBlock& block : function) {
    const auto change = find_if(block, [&](Instruction& instruction) {
      return isChange(instruction) && (!counts || counts(instruction));
    });
    if (change == block.end()) continue;
    first_[&block] = &*change;
    append_range(pending, successors(&block));
  }
  while (!pending.empty()) {
    const BasicBlock* block = pending.pop_back_val();
    if (after_.insert(block).second) append_range(pending, successors(block));
  }
}

bool FirstChanges::mayPrecede(const BasicBlock& block) const { return after_.contains(&block); }

bool FirstChanges::mayPrecede(const Instruction& point) const {
  const Instruction* change = within(*point.getParent());
  return mayPrecede(*point.getParent()) || (change != nullptr && change->comesBefore(&point));
}

Instruction* FirstChanges::within(const BasicBlock& block) const { return first_.lookup(&block); }

}  // namespace cudamem::pass
