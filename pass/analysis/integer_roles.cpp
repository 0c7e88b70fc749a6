#include "analysis/integer_roles.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "analysis/pointer_origin.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using namespace PatternMatch;

constexpr unsigned kOffsetBits = 40;
constexpr unsigned kHalfBits = 32;
constexpr unsigned kRoundingBits = 12;

bool becomesPointer(const Value& integer) { return any_of(integer.users(), IsaPred<IntToPtrInst>); }

bool isUpperHalf(const Value* value) {
  const APInt* number = nullptr;
  return (match(value, m_Shl(m_Value(), m_APInt(number))) && number->uge(kHalfBits)) ||
         (match(value, m_And(m_Value(), m_APInt(number))) && number->countr_zero() >= kHalfBits);
}

bool joinsHalves(const Instruction& step) {
  const auto isLowerHalf = [](const Value* value) {
    return match(value,
                 m_CombineOr(m_ZExt(m_Value()), m_And(m_Value(), m_SpecificInt(UINT32_MAX))));
  };
  return any_of(step.operand_values(), isUpperHalf) && any_of(step.operand_values(), isLowerHalf);
}

// Before and after its pointers have been inferred.
bool getsElementsAdded(const Value& address) {
  return any_of(address.users(), [&](const User* user) {
    if (isa<IntToPtrInst>(user)) return getsElementsAdded(*user);
    if (const auto* step = dyn_cast<GetElementPtrInst>(user))
      return !step->getSourceElementType()->isIntegerTy(8);
    const auto scaled =
        m_CombineOr(m_Shl(m_Value(), m_ConstantInt()), m_Mul(m_Value(), m_Power2()));
    return match(user, m_c_Add(m_Specific(&address), scaled));
  });
}

// A typed pointer moves in elements. If bytes from elsewhere are added to it, and then elements,
// the program has gone through integers, and may have added the distance to another buffer.
bool addsDistance(const Instruction& sum, const Value* base, const Value* other) {
  while (isa<PtrToIntInst, IntToPtrInst>(base)) base = cast<Instruction>(base)->getOperand(0);
  const auto* parameter = dyn_cast<Argument>(base);
  if (parameter == nullptr || !parameter->hasAttribute(kTypedPointerAttribute)) return false;
  if (isa<ZExtInst, SExtInst>(other)) other = cast<Instruction>(other)->getOperand(0);
  const auto* call = dyn_cast<CallInst>(other);
  if (!isa<Argument, LoadInst>(other) && (call == nullptr || !call->isInlineAsm())) return false;
  return getsElementsAdded(sum);
}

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
    if (role < Role::Opaque || role == Role::Partial || isa<ConstantInt>(base)) continue;
    const bool isSum = opcode == Instruction::Add || (opcode == Instruction::Sub && side == 0);
    if (isSum && addsDistance(step, base, other)) return nullptr;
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
  if (most == Role::Partial) return joinsHalves(step) ? Role::Mixed : Role::Partial;
  return most <= Role::Opaque ? most : Role::Mixed;
}

IntegerRoles::Role IntegerRoles::compute(const Instruction& instruction) const {
  if (isUpperHalf(&instruction)) return Role::Partial;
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
