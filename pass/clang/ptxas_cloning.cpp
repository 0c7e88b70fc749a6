#include "clang/ptxas_cloning.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/raw_ostream.h>

#include "abi/variants.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Each takes ptxas about a second more.
constexpr size_t kMostKernels = 4;

bool callsRoutine(const Instruction& instruction) {
  const Type* type = instruction.getType();
  if (instruction.isIntDivRem())
    return type->isIntegerTy(64) && !isa<Constant>(instruction.getOperand(1));
  if (!type->isFloatTy() && !type->isDoubleTy()) return false;
  if (type->isFloatTy() && isa<FPMathOperator>(instruction) && instruction.hasApproxFunc())
    return false;
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  if (call == nullptr) return instruction.getOpcode() == Instruction::FDiv;
  const StringRef name = call->getCalledFunction()->getName();
  return !name.contains("approx") &&
         (name.contains(".sqrt.") || name.contains(".div.r") || name.contains(".rcp.r"));
}

bool hasRoutineInLoop(Function& kernel) {
  if (none_of(instructions(kernel), callsRoutine)) return false;
  const LoopInfo loops{DominatorTree(kernel)};
  return any_of(kernel, [&](const BasicBlock& block) {
    return loops.getLoopFor(&block) != nullptr && any_of(block, callsRoutine);
  });
}

}  // namespace

void chooseCloning(Module& module, StringRef optionsFile) {
  SmallVector<Function*> plains;
  for (Function& function : module) {
    if (isKernel(function) && function.getName().contains(abi::infoOf(abi::Variant::Plain).infix))
      plains.push_back(&function);
  }
  const bool clones =
      plains.size() <= kMostKernels && any_of(make_pointee_range(plains), hasRoutineInLoop);
  if (Error error = writeToOutput(optionsFile, [&](raw_ostream& out) {
        out << (clones ? "--cloning=yes\n" : "--cloning=no\n");
        return Error::success();
      })) {
    reportFatalUsageError(std::move(error));
  }
}

}  // namespace cudamem::pass
