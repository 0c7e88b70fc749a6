#include "marks/member_arrays.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ValueSymbolTable.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/Local.h>

#include "analysis/accesses.h"
#include "analysis/element_uses.h"
#include "analysis/pointer_origin.h"
#include "ir/functions.h"
#include "ir/narrowing.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

struct Member {
  Value* start;
  ArrayType* type;
};

bool isUnion(const Type* type) {
  const auto* record = dyn_cast_or_null<StructType>(type);
  return record != nullptr && record->hasName() && record->getName().starts_with("union.");
}

// Null if the IR does not say.
Type* pointeeOf(const Value* pointer) {
  if (const auto* element = dyn_cast<GEPOperator>(pointer)) return element->getResultElementType();
  if (const auto* cast = dyn_cast<AddrSpaceCastOperator>(pointer))
    return pointeeOf(cast->getPointerOperand());
  if (const auto* global = dyn_cast<GlobalVariable>(pointer)) return global->getValueType();
  const auto* slot = dyn_cast<AllocaInst>(pointer);
  return slot != nullptr ? slot->getAllocatedType() : nullptr;
}

bool liesInUnion(const Value* pointer) {
  const auto* element = dyn_cast<GEPOperator>(pointer);
  return isUnion(pointeeOf(pointer)) ||
         (element != nullptr && liesInUnion(element->getPointerOperand()));
}

// Clang spells padding as bytes, so those at the end may be none of the program's.
ArrayType* boundedArrayIn(const StructType& record, unsigned field) {
  auto* array = dyn_cast<ArrayType>(record.getElementType(field));
  const Type* last = record.elements().back();
  const bool mayBePadded = (last->isArrayTy() ? last->getArrayElementType() : last)->isIntegerTy(8);
  const bool isTrailing = field + (mayBePadded ? 2 : 1) >= record.getNumElements();
  return array != nullptr && array->getNumElements() > 1 && !isTrailing && !record.isLiteral() &&
                 !isUnion(&record)
             ? array
             : nullptr;
}

// A constant leaves out the steps to first members. A subscript's type shows that they were taken.
std::optional<Member> firstMemberAt(Constant* pointer, const Type* subscripted) {
  for (Type* type = pointeeOf(pointer);
       type != nullptr && !isUnion(type) && type->getNumContainedTypes() != 0;
       type = type->getContainedType(0)) {
    if (!type->isStructTy() || type->getContainedType(0) != subscripted) continue;
    ArrayType* array = boundedArrayIn(*cast<StructType>(type), 0);
    return array != nullptr ? std::optional(Member{pointer, array}) : std::nullopt;
  }
  return std::nullopt;
}

// The member that `pointer` is to. A constant may hold subscripts of it as well.
std::optional<Member> memberAt(Value* pointer, const Type* subscripted) {
  if (liesInUnion(pointer)) return std::nullopt;
  auto* element = dyn_cast<GEPOperator>(pointer);
  auto* record =
      element != nullptr ? dyn_cast<StructType>(element->getSourceElementType()) : nullptr;
  if (record != nullptr && element->getNumIndices() == 2) {
    const uint64_t field = cast<ConstantInt>(element->getOperand(2))->getZExtValue();
    if (ArrayType* array = boundedArrayIn(*record, field)) return Member{pointer, array};
  }
  auto* constant = dyn_cast<Constant>(pointer);
  if (constant == nullptr) return std::nullopt;
  if (std::optional<Member> first = firstMemberAt(constant, subscripted)) return first;
  if (element == nullptr || !element->getSourceElementType()->isArrayTy()) return std::nullopt;
  return memberAt(element->getPointerOperand(), element->getSourceElementType());
}

// Clang names the step after the field, with a number if that name is taken.
StringRef nameOf(const Member& member) {
  const auto* step = dyn_cast<GetElementPtrInst>(member.start);
  if (step == nullptr) return "";
  const StringRef name = step->getName();
  for (StringRef stem = name; !stem.empty() && isDigit(stem.back());) {
    stem = stem.drop_back();
    const Value* first = step->getFunction()->getValueSymbolTable()->lookup(stem);
    const auto* other = dyn_cast_or_null<GetElementPtrInst>(first);
    if (first != nullptr &&
        (other == nullptr || other->getOperand(other->getNumIndices()) == step->getOperand(2)))
      return first->getName();
  }
  return name;
}

void narrow(Use& use, const Member& member) {
  IRBuilder<> builder(cast<Instruction>(use.getUser()));
  const DataLayout& layout = builder.GetInsertBlock()->getDataLayout();
  Value* part = emitNarrowing(
      builder,
      {member.start, builder.getInt64(layout.getTypeAllocSize(member.type)), nameOf(member)});
  if (use.get() != member.start) {
    part = builder.CreatePtrAdd(part,
                                builder.getInt64(*use->getPointerOffsetFrom(member.start, layout)));
  }
  use.set(part);
}

bool isUsersOwn(const Function& function, const SystemFolders& system) {
  DISubprogram* source = function.getSubprogram();
  return !isExempt(function) &&
         (source == nullptr ||
          !frameOf(*DILocation::get(source->getContext(), 0, 0, source), system).isSystem);
}

// Sorts the accesses through one narrowing by how far into the member they may reach.
class Reach {
 public:
  explicit Reach(Instruction& part)
      : layout_(part.getDataLayout()),
        sizeBytes_(cast<ConstantInt>(narrowingOf(part)->sizeBytes)->getZExtValue()) {
    visit(part, 0, true);
  }

  SmallVector<std::pair<Use*, uint64_t>> atConstants;  // Those inside it, with their offsets.
  bool areAllInside = true;

 private:
  void visit(Instruction& pointer, uint64_t mostBytes, bool isConstant) {
    for (Use& use : pointer.uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (auto* element = dyn_cast<GetElementPtrInst>(user);
          element != nullptr && element != &pointer) {
        const uint64_t further = SaturatingAdd(mostBytes, largestOffsetOf(*element));
        visit(*element, further, isConstant && element->hasAllConstantIndices());
        continue;
      }
      const bool isInside = any_of(accessesOf(*user).list, [&](const Access& access) {
        return access.addressOperand == use.getOperandNo() && access.offsetBytes == 0 &&
               SaturatingAdd(mostBytes, access.constantSize().value_or(~uint64_t{0})) <= sizeBytes_;
      });
      if (isInside && isConstant) atConstants.emplace_back(&use, mostBytes);
      areAllInside &= isInside;
    }
  }

  // As an unsigned number, so that a step back is larger than any member.
  [[nodiscard]] uint64_t largestOffsetOf(const GetElementPtrInst& element) const {
    SmallMapVector<Value*, APInt, 4> terms;
    APInt constant(64, 0);
    if (!element.collectOffset(layout_, 64, terms, constant)) return ~uint64_t{0};
    uint64_t bytes = constant.getZExtValue();
    for (const auto& [index, scale] : terms) {
      const APInt most = computeKnownBits(index, layout_).getMaxValue().sextOrTrunc(64);
      bytes = SaturatingMultiplyAdd(most.getZExtValue(), scale.getZExtValue(), bytes);
    }
    return bytes;
  }

  const DataLayout& layout_;
  uint64_t sizeBytes_;
};

// Taking the address of a kernel's parameter would copy it to local memory.
bool isCostly(const Instruction& part) {
  const auto* parameter = dyn_cast<Argument>(getUnderlyingObject(&part));
  return parameter != nullptr && parameter->hasByValAttr() && isKernel(*parameter->getParent()) &&
         !variableAt(part, part.getDataLayout());
}

// Returns whether a narrowing has gone.
bool widenOnce(Function& function) {
  SmallVector<WeakTrackingVH> dead;
  for (Instruction& part : instructions(function)) {
    const std::optional<Narrowing> narrowing = narrowingOf(part);
    if (!narrowing || !narrowing->member || !isa<ConstantInt>(narrowing->sizeBytes)) continue;
    const Reach reach(part);
    if (reach.areAllInside || isCostly(part)) {
      part.replaceAllUsesWith(narrowing->pointer);
      dead.emplace_back(&part);
      continue;
    }
    for (const auto& [use, offsetBytes] : reach.atConstants) {
      IRBuilder<> builder(cast<Instruction>(use->getUser()));
      dead.emplace_back(use->get());
      use->set(builder.CreateInBoundsPtrAdd(narrowing->pointer, builder.getInt64(offsetBytes)));
    }
  }
  bool hasRemovedAny = false;
  // A dead address may hang on a load, which analyses that outlive this call may know of.
  for (size_t next = 0; next < dead.size(); ++next) {
    auto* unused = dyn_cast_or_null<Instruction>(dead[next]);
    if (unused == nullptr || unused->mayReadOrWriteMemory() || !isInstructionTriviallyDead(unused))
      continue;
    append_range(dead, unused->operand_values());
    hasRemovedAny |= narrowingOf(*unused).has_value();
    unused->eraseFromParent();
  }
  return hasRemovedAny;
}

}  // namespace

void narrowMemberArrays(Module& module, const DeviceOptions& options) {
  SmallVector<std::pair<Use*, Member>> found;
  for (Function& function : module) {
    if (function.isDeclaration() || !isUsersOwn(function, options.systemFolders)) continue;
    for (Instruction& instruction : instructions(function)) {
      if (isa<PHINode>(instruction)) continue;
      const auto* subscript = dyn_cast<GetElementPtrInst>(&instruction);
      for (Use& use : instruction.operands()) {
        if (use->getType() != PointerType::get(module.getContext(), kGenericSpace)) continue;
        const std::optional<Member> member =
            memberAt(use, subscript != nullptr ? subscript->getSourceElementType() : nullptr);
        if (member && reachesOnlyElements(use, *member->type, options))
          found.emplace_back(&use, *member);
      }
    }
  }
  for (const auto& [use, member] : found) narrow(*use, member);
  for (Function& function : module) widenSettledMembers(function);
}

void widenSettledMembers(Function& function) {
  // A member within a member keeps the outer one narrowed until its own turn has come.
  while (widenOnce(function)) {
  }
}

}  // namespace cudamem::pass
