#include "analysis/first_changes.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace cudamem::pass {

FirstChanges::FirstChanges(Function& function) {
  SmallVector<const BasicBlock*> pending;
  for (BasicBlock& block : function) {
    const auto change = find_if(block, [](const Instruction& instruction) {
      const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
      return instruction.mayHaveSideEffects() &&
             (intrinsic == nullptr || !intrinsic->isAssumeLikeIntrinsic());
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
