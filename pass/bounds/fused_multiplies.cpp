#include "bounds/fused_multiplies.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

// Narrower types and vectors depend on the target, and are left to it.
bool mayContract(const Value* value, unsigned opcode, const BasicBlock& block) {
  const auto* instruction = dyn_cast<Instruction>(value);
  return instruction != nullptr && instruction->getOpcode() == opcode &&
         instruction->getParent() == &block && instruction->hasAllowContract() &&
         (instruction->getType()->isFloatTy() || instruction->getType()->isDoubleTy());
}

// As the back end counts them: all users in other blocks are one.
unsigned countUses(const Instruction& product) {
  const auto isNear = [&](const User* user) {
    return cast<Instruction>(user)->getParent() == product.getParent() && !isa<PHINode>(user);
  };
  return count_if(product.users(), isNear) + (all_of(product.users(), isNear) ? 0 : 1);
}

void fuse(Instruction* sum, unsigned operand) {
  IRBuilder<> builder(sum);
  builder.setFastMathFlags(sum->getFastMathFlags());
  auto* product = cast<Instruction>(sum->getOperand(operand));
  Value* factor = product->getOperand(0);
  Value* addend = sum->getOperand(1 - operand);
  if (sum->getOpcode() == Instruction::FSub) {
    Value*& subtracted = operand == 0 ? addend : factor;
    subtracted = builder.CreateFNeg(subtracted);
  }
  sum->replaceAllUsesWith(builder.CreateIntrinsic(Intrinsic::fma, sum->getType(),
                                                  {factor, product->getOperand(1), addend}));
  sum->eraseFromParent();
  if (product->use_empty()) product->eraseFromParent();
}

}  // namespace

void fuseMultiplies(BasicBlock& block) {
  // The back end goes from the last sum to the first, and counts the uses that are left.
  const auto isSum = [&](const Instruction* instruction) {
    return mayContract(instruction, Instruction::FAdd, block) ||
           mayContract(instruction, Instruction::FSub, block);
  };
  for (Instruction* sum : to_vector(make_filter_range(make_pointer_range(reverse(block)), isSum))) {
    const auto product = [&](unsigned operand) {
      Value* value = sum->getOperand(operand);
      return mayContract(value, Instruction::FMul, block) ? cast<Instruction>(value) : nullptr;
    };
    const Instruction* left = product(0);
    const Instruction* right = product(1);
    if (left == right) continue;
    const bool takesRight =
        left == nullptr || (right != nullptr && countUses(*left) > countUses(*right));
    fuse(sum, takesRight ? 1 : 0);
  }
}

}  // namespace cudamem::pass
