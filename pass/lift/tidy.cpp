#include "lift/tidy.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/SROA.h>

#include "ir/functions.h"
#include "lift/contractions.h"
#include "lift/incidental_reads.h"
#include "prove/infer_pointers.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// A register that nothing has set holds some value, the same for all who read it.
void defineUnsetRegisters(Function& function) {
  DenseMap<Type*, Value*> unset;
  for (Instruction& instruction : instructions(function)) {
    if (isa<FreezeInst>(instruction)) continue;
    for (Use& operand : instruction.operands()) {
      if (!isa<UndefValue>(operand) || !operand->getType()->isIntegerTy()) continue;
      Value*& value = unset[operand->getType()];
      if (value == nullptr)
        value = new FreezeInst(operand, "", function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      operand.set(value);
    }
  }
}

// Compilers write `or` for a sum whose operands share no bit, and the analyses prefer the sum.
void addWhatIsOred(Function& function) {
  const SimplifyQuery query(function.getDataLayout());
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (instruction.getOpcode() != Instruction::Or || instruction.getType()->isIntegerTy(1) ||
        !haveNoCommonBitsSet(instruction.getOperand(0), instruction.getOperand(1), query)) {
      continue;
    }
    instruction.replaceAllUsesWith(
        IRBuilder<>(&instruction).CreateAdd(instruction.getOperand(0), instruction.getOperand(1)));
    instruction.eraseFromParent();
  }
}

bool isUsedAsPointer(const Argument& parameter) {
  return parameter.getType()->isIntegerTy(64) && any_of(parameter.users(), [](const User* user) {
           return isa<IntToPtrInst>(user) && user->getType()->getPointerAddressSpace() == 0;
         });
}

void retype(Function& old) {
  Type* pointer = PointerType::get(old.getContext(), 0);
  SmallVector<Type*> types;
  for (const Argument& parameter : old.args())
    types.push_back(isUsedAsPointer(parameter) ? pointer : parameter.getType());
  Function* function = Function::Create(FunctionType::get(old.getReturnType(), types, false),
                                        old.getLinkage(), "", old.getParent());
  function->takeName(&old);
  function->copyAttributesFrom(&old);
  function->copyMetadata(&old, 0);
  function->splice(function->end(), &old);
  IRBuilder<> builder(&*function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  for (auto [from, to] : zip_equal(old.args(), function->args())) {
    from.replaceAllUsesWith(builder.CreateBitOrPointerCast(&to, from.getType()));
  }
  SmallSetVector<Function*, 4> changed;
  changed.insert(function);
  for (User* user : make_early_inc_range(old.users())) {
    auto* call = cast<CallInst>(user);
    builder.SetInsertPoint(call);
    for (auto [argument, type] : zip_equal(call->args(), types))
      argument.set(builder.CreateBitOrPointerCast(argument, type));
    call->setCalledFunction(function);
    changed.insert(call->getFunction());
  }
  old.eraseFromParent();
  for (Function* each : changed) inferPointers(*each);
}

}  // namespace

void tidyLifted(Function& function) {
  FunctionAnalysisManager analyses;
  PassBuilder().registerFunctionAnalyses(analyses);
  const auto run = [&](auto pass) {
    analyses.clear();
    pass.run(function, analyses);
  };
  run(SROAPass(SROAOptions::PreserveCFG));
  defineUnsetRegisters(function);
  inferPointers(function);
  run(ADCEPass());
  keepContractionsTogether(function);
  run(EarlyCSEPass());
  markIncidentalReads(function);
  addWhatIsOred(function);
}

void retypePointerParameters(Module& module) {
  // A pointer that is only passed on shows once its callee has been retyped.
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (Function& function : make_early_inc_range(module)) {
      if (function.isDeclaration() || isKernel(function) ||
          none_of(function.args(), isUsedAsPointer))
        continue;
      retype(function);
      hasChanged = true;
    }
  }
}

}  // namespace cudamem::pass
