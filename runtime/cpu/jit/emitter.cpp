#include "cpu/jit/emitter.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <filesystem>

#include "abi/entry_points.h"
#include "cpu/machine/builtins.h"

using namespace llvm;

namespace cudamem::cpu {

PlaceTable::PlaceTable(const Module& module) {
  if (const NamedMDNode* files = module.getNamedMetadata(abi::kSystemFilesMetadata)) {
    for (const MDNode* file : files->operands()) {
      systemFiles_.insert(cast<DIFile>(file)->getFilename());
    }
  }
}

const Place* PlaceTable::add(const DILocation* location, std::string what) {
  Place& place = places_.emplace_back(Place{{}, std::move(what), uint32_t(places_.size())});
  for (; location != nullptr; location = location->getInlinedAt()) {
    const std::filesystem::path file =
        std::filesystem::path(location->getDirectory().str()) / location->getFilename().str();
    place.stack.push_back({.file = file.lexically_normal(),
                           .function = location->getScope()->getSubprogram()->getName().str(),
                           .line = location->getLine(),
                           .column = location->getColumn(),
                           .isSystem = systemFiles_.contains(location->getFilename())});
  }
  return &place;
}

void Emitter::moveTo(Instruction& instruction) {
  SetInsertPoint(&instruction);
  location_ = instruction.getDebugLoc();
}

Constant* Emitter::addressOf(const void* pointer) {
  return ConstantExpr::getIntToPtr(getInt64(reinterpret_cast<uintptr_t>(pointer)), getPtrTy());
}

Value* Emitter::castBits(Value* value, Type* type, bool isSigned) {
  if (value->getType() == type) return value;
  if (value->getType()->isPointerTy() && type->isPointerTy()) {
    return CreateAddrSpaceCast(value, type);
  }
  const auto bitsOf = [&](Type* each) {
    return each->isPointerTy() ? getInt64Ty() : getIntNTy(each->getPrimitiveSizeInBits());
  };
  Value* bits = CreateBitOrPointerCast(value, bitsOf(value->getType()));
  return CreateBitOrPointerCast(CreateIntCast(bits, bitsOf(type), isSigned), type);
}

Value* Emitter::minimum(Value* value, uint64_t limit) {
  return CreateBinaryIntrinsic(Intrinsic::umin, value, ConstantInt::get(value->getType(), limit));
}

AllocaInst* Emitter::newVariable(Type* type) {
  BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  return IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Instruction* Emitter::beginIf(Value* condition) {
  Instruction* join = &*GetInsertPoint();
  SetInsertPoint(SplitBlockAndInsertIfThen(condition, join, /*Unreachable=*/false));
  return join;
}

Value* Emitter::readRegister(size_t offsetBytes, Type* type) {
  CallInst* registers = call(builtin::registers);
  registers->setDoesNotAccessMemory();
  registers->setDoesNotThrow();
  registers->addFnAttr(Attribute::WillReturn);
  return CreateLoad(type, CreatePtrAdd(registers, getInt64(offsetBytes)));
}

bool Emitter::isRegistersCall(const CallBase& call) {
  return call.getCalledOperand() == addressOf(reinterpret_cast<const void*>(builtin::registers));
}

}  // namespace cudamem::cpu
