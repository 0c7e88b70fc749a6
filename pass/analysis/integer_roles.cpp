#include "analysis/integer_roles.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "analysis/pointer_origin.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using namespace PatternMatch;

constexpr unsigned kOffsetBits = 40;
constexpr unsigned kRoundingBits = 12;

bool becomesPointer(const Value& integer) { return any_of(integer.users(), IsaPred<IntToPtrInst>); }

}  // namespace

IntegerRoles::IntegerRoles(Function& function) {
  const ReversePostOrderTraversal<Function*> order(&function);
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (const BasicBlock* block : order) {
      for (const Instruction& instruction : *block) {
        if (!instruction.getType()->isIntegerTy(64)) continue;
        const Role role = compute(instruction);
        Role& known = roles_[&instruction];
        hasChanged |= role > known;
        known = std::max(known, role);
      }
    }
  }
}

IntegerRoles::Role IntegerRoles::roleOf(const Value* value) const {
  if (isa<Instruction>(value)) return roles_.lookup(value);
  if (const auto* number = dyn_cast<ConstantInt>(value)) {
    return number->getValue().isSignedIntN(kOffsetBits) ? Role::Offset : Role::Mixed;
  }
  if (isa<ConstantExpr>(value)) return Role::Pointer;
  return isa<Argument>(value) ? (becomesPointer(*value) ? Role::Pointer : Role::Opaque)
                              : Role::Offset;
}

Value* IntegerRoles::baseOf(const Instruction& step) const {
  if (!isa<BinaryOperator>(step)) return nullptr;
  const unsigned opcode = step.getOpcode();
  for (const unsigned side : {0, 1}) {
    Value* base = step.getOperand(side);
    const Value* other = step.getOperand(1 - side);
    const Role role = roleOf(base);
    if (role < Role::Opaque || isa<ConstantInt>(base)) continue;
    const bool isSum = opcode == Instruction::Add || (opcode == Instruction::Sub && side == 0);
    if (isSum && (roleOf(other) <= Role::Offset ||
                  (role == Role::Vouched && roleOf(other) == Role::Opaque))) {
      return base;
    }
    const APInt* bits = nullptr;
    if (role == Role::Opaque || !match(other, m_APInt(bits))) continue;
    if ((opcode == Instruction::Or && bits->isIntN(kRoundingBits)) ||
        (opcode == Instruction::And && bits->isNegatedPowerOf2() &&
         (~*bits).isIntN(kRoundingBits))) {
      return base;
    }
  }
  return nullptr;
}

IntegerRoles::Role IntegerRoles::roleOfArithmetic(const Instruction& step) const {
  if (const Value* base = baseOf(step)) return roleOf(base);
  const Role most = std::max(roleOf(step.getOperand(0)), roleOf(step.getOperand(1)));
  return most <= Role::Opaque ? most : Role::Mixed;
}

IntegerRoles::Role IntegerRoles::compute(const Instruction& instruction) const {
  const APInt* number = nullptr;
  switch (instruction.getOpcode()) {
    case Instruction::PtrToInt:
      return isa<IntToPtrInst>(instruction.getOperand(0)) ? Role::Vouched : Role::Pointer;
    case Instruction::PHI:
    case Instruction::Select: {
      Role role = Role::Unseen;
      for (const Value* arm : joinedValues(const_cast<Instruction*>(&instruction)))
        role = std::max(role, roleOf(arm));
      return role;
    }
    case Instruction::And:
      if (match(instruction.getOperand(1), m_APInt(number)) && number->isIntN(kOffsetBits))
        return Role::Offset;
      [[fallthrough]];
    case Instruction::Add:
    case Instruction::Sub:
    case Instruction::Or:
    case Instruction::Xor:
      return roleOfArithmetic(instruction);
    case Instruction::Shl:
      // The upper half of a pointer, or a tag.
      if (match(instruction.getOperand(1), m_APInt(number)) && number->uge(32)) return Role::Mixed;
      [[fallthrough]];
    default:
      if (isa<BinaryOperator, CastInst, FreezeInst, MinMaxIntrinsic>(instruction) &&
          !isa<BitCastInst>(instruction)) {
        return isa<MinMaxIntrinsic, FreezeInst>(instruction)
                   ? std::min(roleOf(instruction.getOperand(0)), Role::Opaque)
                   : Role::Offset;
      }
      return becomesPointer(instruction) ? Role::Pointer : Role::Opaque;
  }
}

}  // namespace cudamem::pass
