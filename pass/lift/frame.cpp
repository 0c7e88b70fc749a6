#include "lift/frame.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "ir/address_spaces.h"
#include "lift/unsupported.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// The special registers that the analyses know. The others stay in their instructions' text.
Intrinsic::ID intrinsicFor(StringRef name) {
  if (!name.consume_front("%") ||
      !is_contained({"tid", "ntid", "ctaid", "nctaid", "laneid"}, name.split('.').first)) {
    return Intrinsic::not_intrinsic;
  }
  return Intrinsic::lookupIntrinsicID(("llvm.nvvm.read.ptx.sreg." + name).str());
}

}  // namespace

Frame::Frame(Function& function, Symbols& symbols)
    : function_(function),
      symbols_(symbols),
      builder_(BasicBlock::Create(function.getContext(), "", &function)),
      scopes_(1) {}

AllocaInst* Frame::newSlot(Type* type) {
  BasicBlock& entry = function_.getEntryBlock();
  return IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

void Frame::declare(const ptx::Variable& variable) {
  if (variable.space == "reg") {
    if (variable.lanes != 1 || variable.isArray) throw Unsupported("it has a vector register");
    scopes_.back().registers[variable.name + (variable.registers != 0 ? "<>" : "")] = {variable,
                                                                                       {}};
  } else if (variable.space == "shared") {
    declareMemory(variable.name, symbols_.define(variable));
  } else if (variable.space == "local" || variable.space == "param") {
    LLVMContext& context = function_.getContext();
    AllocaInst* slot = newSlot(variable.space == "param"
                                   ? typeOfParam(context, variable)
                                   : ArrayType::get(Type::getInt8Ty(context), variable.sizeBytes));
    slot->setAlignment(std::max(slot->getAlign(), Align(variable.alignment)));
    // nvcc merges a function's local variables into one.
    if (variable.space == "local")
      slot->setName(variable.name.starts_with("__local_depot") ? "locals" : variable.name);
    declareMemory(variable.name, slot);
  } else {
    throw Unsupported("it declares a ." + variable.space + " variable inside a function");
  }
}

void Frame::declareMemory(StringRef name, Value* pointer) { scopes_.back().memory[name] = pointer; }

void Frame::declareLabel(StringRef name, BasicBlock* block) {
  if (!scopes_.back().labels.try_emplace(name, block).second)
    throw Unsupported("it has two labels " + name);
}

std::optional<Register> Frame::findRegister(StringRef name) {
  const StringRef stem = name.rtrim("0123456789");
  for (Scope& scope : reverse(scopes_)) {
    auto found = scope.registers.find(name);
    // The stem of %r2<10> ends in a digit.
    for (size_t length = stem.size(); found == scope.registers.end() && length < name.size();
         ++length) {
      SmallString<32> key;
      found = scope.registers.find((name.take_front(length) + "<>").toStringRef(key));
      uint64_t number = 0;
      if (found != scope.registers.end() && (name.drop_front(length).getAsInteger(10, number) ||
                                             number >= found->second.declared.registers)) {
        found = scope.registers.end();
      }
    }
    if (found == scope.registers.end()) continue;
    Register& member = found->second.members[name];
    if (member.slot == nullptr) {
      const std::string& type = found->second.declared.type;
      const unsigned bits = type == "pred" ? 1 : ptx::bitsOfType(type);
      if (!is_contained({1U, 8U, 16U, 32U, 64U, 128U}, bits))
        throw Unsupported("it has a register of type " + type);
      member = {slots_.emplace_back(newSlot(builder_.getIntNTy(bits == 8 ? 16 : bits))), bits == 8};
    }
    return member;
  }
  return std::nullopt;
}

Value* Frame::findMemory(StringRef name) {
  for (const Scope& scope : reverse(scopes_)) {
    if (Value* pointer = scope.memory.lookup(name)) return pointer;
  }
  if (symbols_.isFunction(name)) throw Unsupported("it takes the address of a function");
  return symbols_.variable(name);
}

BasicBlock* Frame::label(StringRef name) {
  for (const Scope& scope : reverse(scopes_)) {
    if (BasicBlock* block = scope.labels.lookup(name)) return block;
  }
  throw Unsupported("it branches to " + name + ", which is no label");
}

bool Frame::canRead(StringRef operand, unsigned bits) {
  operand.consume_front("!");
  if (findRegister(operand) || ptx::integerLiteral(operand) || ptx::floatLiteral(operand, bits) ||
      operand == "WARP_SZ" || intrinsicFor(operand) != Intrinsic::not_intrinsic) {
    return true;
  }
  const auto [base, offset] = ptx::sumIn(operand);
  return (offset.empty() || ptx::integerLiteral(offset)) && findMemory(base) != nullptr;
}

Value* Frame::read(StringRef operand, unsigned bits) {
  IntegerType* type = builder_.getIntNTy(bits);
  if (operand.consume_front("!")) return builder_.CreateNot(read(operand, bits));
  if (const std::optional<Register> source = findRegister(operand)) {
    return builder_.CreateZExtOrTrunc(builder_.CreateLoad(source->type(), source->slot), type);
  }
  if (const std::optional<int64_t> number = ptx::integerLiteral(operand)) {
    return bits == 1 ? builder_.getInt1(*number != 0) : ConstantInt::get(type, *number, true, true);
  }
  if (const std::optional<uint64_t> real = ptx::floatLiteral(operand, bits))
    return ConstantInt::get(type, *real);
  if (operand == "WARP_SZ") return ConstantInt::get(type, 32, false, true);
  if (const Intrinsic::ID id = intrinsicFor(operand)) {
    return builder_.CreateZExtOrTrunc(builder_.CreateIntrinsic(id, {}), type);
  }
  if (!canRead(operand, bits)) throw Unsupported("we cannot read the operand " + operand);
  const auto [base, offset] = ptx::sumIn(operand);
  Value* pointer = findMemory(base);
  Value* address = nullptr;
  if (pointer->getType()->getPointerAddressSpace() == kSharedSpace) {
    address = builder_.CreatePtrToInt(pointer, type);
  } else if (bits == 64) {
    address = vouchFor(
        builder_.CreatePtrToInt(builder_.CreateAddrSpaceCast(pointer, builder_.getPtrTy()), type));
  } else {
    throw Unsupported("it keeps the address of " + base + " in 32 bits");
  }
  return offset.empty() ? address : builder_.CreateAdd(address, read(offset, bits));
}

void Frame::write(StringRef name, Value* value, bool isSigned) {
  if (name == "_") return;
  const std::optional<Register> target = findRegister(name);
  if (!target) throw Unsupported("it writes to " + name + ", which is no register");
  value = builder_.CreateIntCast(value, target->type(), isSigned);
  if (guard_ != nullptr)
    value = builder_.CreateSelect(guard_, value, builder_.CreateLoad(target->type(), target->slot));
  builder_.CreateStore(value, target->slot);
}

Value* Frame::vouchFor(Value* address) {
  // As instructions, which no constant folder takes apart.
  Value* pointer = builder_.Insert(new IntToPtrInst(address, builder_.getPtrTy()));
  return builder_.CreatePtrToInt(pointer, address->getType());
}

void Frame::promoteRegisters() {
  DominatorTree tree(function_);
  PromoteMemToReg(slots_, tree);
}

}  // namespace cudamem::pass
