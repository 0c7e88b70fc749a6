#include "cpu/jit/kernel_entry.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace cudamem::cpu {
namespace {

// The kernel may write to a by-value parameter, and the checks take it for local memory.
SmallVector<Value*> loadArguments(Emitter& ir, const Function& kernel, Value* buffer) {
  SmallVector<Value*> arguments;
  for (const auto [parameter, place] : zip(kernel.args(), layOutParameters(kernel))) {
    Value* address = ir.CreatePtrAdd(buffer, ir.getInt64(place.offsetBytes));
    if (!parameter.hasByValAttr()) {
      arguments.push_back(ir.CreateAlignedLoad(parameter.getType(), address, Align(1)));
      continue;
    }
    AllocaInst* copy = ir.newVariable(parameter.getParamByValType());
    copy->setAlignment(std::max(copy->getAlign(), parameter.getParamAlign().valueOrOne()));
    ir.CreateMemCpy(copy, copy->getAlign(), address, Align(1), place.sizeBytes);
    arguments.push_back(ir.castBits(copy, parameter.getType()));
  }
  return arguments;
}

// The inlined kernel reads a private copy of the registers, which the optimiser keeps in values, so
// the loop can be vectorised. The real ones are brought up to date only for calls.
void runAlongRow(Emitter& ir, Function& entry, CallInst& call) {
  Value* registers = entry.getArg(1);
  BasicBlock* start = call.getParent();
  BasicBlock* loop = start->splitBasicBlock(&call);
  BasicBlock* done = loop->splitBasicBlock(call.getNextNode());

  ir.SetInsertPoint(start->getTerminator());
  Value* copy = ir.newVariable(ArrayType::get(ir.getInt64Ty(), sizeof(Registers) / 8));
  ir.CreateMemCpy(copy, Align(8), registers, Align(8), sizeof(Registers));
  static_assert(offsetof(Registers, thread) == 0);
  Value* first = ir.CreateLoad(ir.getInt32Ty(), registers);
  Value* end = ir.CreateLoad(
      ir.getInt32Ty(), ir.CreatePtrAdd(registers, ir.getInt64(offsetof(Registers, blockDim))));

  ir.SetInsertPoint(&call);
  PHINode* x = ir.CreatePHI(ir.getInt32Ty(), 2);
  ir.CreateStore(x, copy);
  loop->getTerminator()->eraseFromParent();
  ir.SetInsertPoint(loop);
  Value* next = ir.CreateAdd(x, ir.getInt32(1), "", /*HasNUW=*/true, /*HasNSW=*/true);
  ir.CreateCondBr(ir.CreateICmpULT(next, end), loop, done);
  x->addIncoming(first, start);
  x->addIncoming(next, loop);

  InlineFunctionInfo info;
  InlineFunction(call, info);
  for (Instruction& instruction : make_early_inc_range(instructions(entry))) {
    auto* inner = dyn_cast<CallInst>(&instruction);
    if (inner == nullptr || isa<IntrinsicInst>(inner)) continue;
    if (ir.isRegistersCall(*inner)) {
      inner->replaceAllUsesWith(copy);
      inner->eraseFromParent();
    } else {
      ir.SetInsertPoint(inner);
      ir.CreateStore(x, registers);
    }
  }
}

}  // namespace

std::vector<abi::ParamInfo> layOutParameters(const Function& kernel) {
  std::vector<abi::ParamInfo> places;
  uint32_t offsetBytes = 0;
  for (const Argument& parameter : kernel.args()) {
    Type* type = parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
    places.push_back({offsetBytes, uint32_t(kernel.getDataLayout().getTypeAllocSize(type))});
    offsetBytes += places.back().sizeBytes;
  }
  return places;
}

Function* addEntry(Emitter& ir, Function& kernel, bool runsRows) {
  auto* type = FunctionType::get(ir.getVoidTy(), {ir.getPtrTy(), ir.getPtrTy()}, false);
  Function* entry = Function::Create(type, GlobalValue::ExternalLinkage, "", kernel.getParent());
  entry->addFnAttrs(AttrBuilder(ir.getContext(), kernel.getAttributes().getFnAttrs()));
  ir.SetInsertPoint(BasicBlock::Create(ir.getContext(), "", entry));
  ir.SetCurrentDebugLocation({});
  CallInst* call = ir.CreateCall(&kernel, loadArguments(ir, kernel, entry->getArg(0)));
  call->setAttributes(kernel.getAttributes().removeFnAttributes(ir.getContext()));
  ir.CreateRetVoid();
  if (runsRows) runAlongRow(ir, *entry, *call);
  return entry;
}

}  // namespace cudamem::cpu
