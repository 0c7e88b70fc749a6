#include "analysis/endless_loops.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

using ValueSet = SmallPtrSet<const Value*, 32>;

bool readsParameter(const Instruction& instruction) {
  const auto* load = dyn_cast<LoadInst>(&instruction);
  const auto* parameter =
      load != nullptr
          ? dyn_cast<Argument>(load->getPointerOperand()->stripInBoundsConstantOffsets())
          : nullptr;
  return parameter != nullptr && parameter->hasByValAttr();
}

ValueSet valuesFromMemory(const Function& function) {
  ValueSet found;
  SmallVector<const Value*> pending;
  for (const Instruction& instruction : instructions(function)) {
    if (instruction.mayReadFromMemory() && !readsParameter(instruction)) {
      pending.push_back(&instruction);
    }
  }
  while (!pending.empty()) {
    const Value* value = pending.pop_back_val();
    if (found.insert(value).second) append_range(pending, value->users());
  }
  return found;
}

// Such as `i < end`, where i grows by a step that no load decides.
bool countsTowardsBound(const Loop& loop, const Value* condition, const ValueSet& fromMemory) {
  const auto* compare = dyn_cast<ICmpInst>(condition);
  if (compare == nullptr) return false;
  for (const unsigned side : {0U, 1U}) {
    const Value* counter = compare->getOperand(side);
    if (const auto* own = dyn_cast<PHINode>(counter); own && own->getParent() == loop.getHeader())
      counter = own->getIncomingValueForBlock(loop.getLoopLatch());
    const auto* next = dyn_cast<BinaryOperator>(counter);
    PHINode* phi = nullptr;
    Value* start = nullptr;
    Value* step = nullptr;
    if (next != nullptr && next->getOpcode() == Instruction::Add &&
        matchSimpleRecurrence(next, phi, start, step) && !fromMemory.contains(step) &&
        loop.isLoopInvariant(compare->getOperand(1 - side))) {
      return compare->isRelational() || (isa<Constant>(step) && next->getType()->isIntegerTy(32));
    }
  }
  return false;
}

bool surelyEnds(const Loop& loop, const DominatorTree& tree, const ValueSet& fromMemory) {
  SmallVector<BasicBlock*> exits;
  loop.getExitingBlocks(exits);
  return loop.getLoopLatch() != nullptr && any_of(exits, [&](const BasicBlock* exit) {
           const auto* branch = dyn_cast<BranchInst>(exit->getTerminator());
           return branch != nullptr && tree.dominates(exit, loop.getLoopLatch()) &&
                  (!fromMemory.contains(branch->getCondition()) ||
                   countsTowardsBound(loop, branch->getCondition(), fromMemory));
         });
}

}  // namespace

SmallVector<BasicBlock*> loopsThatFaultsMayKeepGoing(Function& function) {
  const DominatorTree tree(function);
  const LoopInfo loops(tree);
  const ValueSet fromMemory = valuesFromMemory(function);
  SmallVector<BasicBlock*> headers;
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    if (!surelyEnds(*loop, tree, fromMemory)) headers.push_back(loop->getHeader());
  }
  return headers;
}

}  // namespace cudamem::pass
