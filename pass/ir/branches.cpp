#include "ir/branches.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace cudamem::pass {

void branchLikely(BasicBlock& from, Value* condition, BasicBlock* likely, BasicBlock* unlikely) {
  BranchInst* branch = BranchInst::Create(likely, unlikely, condition);
  branch->setMetadata(LLVMContext::MD_prof,
                      MDBuilder(from.getContext()).createLikelyBranchWeights());
  ReplaceInstWithInst(from.getTerminator(), branch);
}

Instruction* unlikelyIf(Value* condition, Instruction* point) {
  return SplitBlockAndInsertIfThen(condition, point, /*Unreachable=*/false,
                                   MDBuilder(point->getContext()).createUnlikelyBranchWeights());
}

Value* valueIf(Value* condition, Instruction& point, Value* otherwise,
               function_ref<Value*(Builder&)> make, Chance chance) {
  if (BuilderAt builder(&point); condition == builder.getTrue()) return make(builder);
  BasicBlock* head = point.getParent();
  Instruction* end = chance == Chance::Slight
                         ? unlikelyIf(condition, &point)
                         : SplitBlockAndInsertIfThen(condition, &point, /*Unreachable=*/false);
  BuilderAt inside(end);
  Value* made = make(inside);
  PHINode* result = BuilderAt(&point).CreatePHI(made->getType(), 2);
  result->addIncoming(otherwise, head);
  result->addIncoming(made, end->getParent());
  return result;
}

}  // namespace cudamem::pass
