#include "bounds/warpgroups.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include "ptx/inline_ptx.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// As inline PTX, or as an intrinsic.
bool isA(const Instruction& instruction, StringRef opcode) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr) return false;
  if (const auto* text = dyn_cast<InlineAsm>(call->getCalledOperand()))
    return text->getAsmString().contains(opcode);
  return call->getIntrinsicID() != Intrinsic::not_intrinsic &&
         call->getCalledOperand()->getName().contains(opcode);
}

bool onlyMovesRegisters(const Instruction* move) {
  const auto* text = dyn_cast<InlineAsm>(cast<CallInst>(move)->getCalledOperand());
  const auto isPartOfIt = [](const ptx::Statement& statement) {
    return is_contained({"setmaxnreg", "setp"}, statement.opcode[0]);
  };
  return move->use_empty() &&
         (text == nullptr ||
          all_of(ptx::summariseTemplate(text->getAsmString()).instructions, isPartOfIt));
}

}  // namespace

bool isPartOfMultiply(const Instruction& instruction) { return isA(instruction, "wgmma"); }

bool multipliesAsynchronously(const Function& function) {
  return any_of(instructions(function), isPartOfMultiply);
}

void waitForMultiplies(IRBuilderBase& builder) {
  builder.CreateCall(InlineAsm::get(FunctionType::get(builder.getVoidTy(), false),
                                    "wgmma.wait_group.sync.aligned 0;", "~{memory}", true));
}

void dropRegisterMoves(Function& function) {
  SmallVector<Instruction*> moves;
  for (Instruction& instruction : instructions(function)) {
    if (isA(instruction, "setmaxnreg")) moves.push_back(&instruction);
  }
  // All or none: a warp would wait for ever for registers that no other gives up.
  if (!all_of(moves, onlyMovesRegisters)) return;
  for (Instruction* move : moves) move->eraseFromParent();
}

}  // namespace cudamem::pass
