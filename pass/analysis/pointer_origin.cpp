#include "analysis/pointer_origin.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <algorithm>

#include "analysis/accesses.h"
#include "analysis/cluster_addresses.h"
#include "analysis/ptx_accesses.h"
#include "ir/checked_calls.h"
#include "ir/functions.h"
#include "ir/narrowing.h"
#include "ir/pointer_marks.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

constexpr unsigned kMaxAlignmentLog2 = 12;
constexpr Align kAnyAlignment = Align::Constant<uint64_t{1} << kMaxAlignmentLog2>();
constexpr size_t kMaxWholeLookups = 16;

unsigned trailingZeros(const Value* value, const DataLayout& layout) {
  return computeKnownBits(value, layout).countMinTrailingZeros();
}

Align fromTrailingZeros(unsigned bits) {
  return Align(uint64_t{1} << std::min(bits, kMaxAlignmentLog2));
}

Align alignmentOfOffset(const GEPOperator& element, const DataLayout& layout) {
  const unsigned width = layout.getIndexTypeSizeInBits(element.getType());
  SmallMapVector<Value*, APInt, 4> terms;
  APInt constant(width, 0);
  if (!element.collectOffset(layout, width, terms, constant)) return Align(1);
  unsigned bits = constant.countr_zero();
  for (const auto& [index, scale] : terms) {
    bits = std::min(bits, scale.countr_zero() + trailingZeros(index, layout));
  }
  return fromTrailingZeros(bits);
}

// Only shared addresses are traced through all integer arithmetic: no lookup can find theirs.
unsigned keyOf(abi::Space space) { return space == abi::Space::Shared ? 1 : 0; }

Origin join(const Origin& left, const Origin& right) {
  if (left.kinds == 0) return right;
  if (right.kinds == 0) return left;
  const bool spaceIsLeft = right.kinds == kUndefined || left.space == right.space;
  return {.root = left.root == right.root ? left.root : nullptr,
          .kinds = static_cast<uint16_t>(left.kinds | right.kinds),
          .space = spaceIsLeft                ? left.space
                   : left.kinds == kUndefined ? right.space
                                              : abi::Space::Unknown,
          .offsetAlignment = std::min(left.offsetAlignment, right.offsetAlignment)};
}

RootKind kindOf(const Narrowing& part) { return part.member ? kMember : kPart; }

}  // namespace

std::optional<uint32_t> KernelRoots::indexOf(uint32_t param, uint32_t offsetBytes) {
  const auto found = find_if(roots_, [&](const abi::RootInfo& root) {
    return root.param == param && root.offsetBytes == offsetBytes;
  });
  if (found != roots_.end()) return found - roots_.begin();
  if (isClosed_ || roots_.size() == kMaxRoots) return std::nullopt;
  roots_.push_back({.param = param,
                    .offsetBytes = offsetBytes,
                    .flags = 0,
                    .leanAlignment = 1,
                    .firstSite = abi::kNoSite});
  return roots_.size() - 1;
}

std::optional<uint32_t> KernelRoots::indexOf(const abi::WindowInfo& window) {
  if (const auto found = find(windows_, window); found != windows_.end()) {
    return found - windows_.begin();
  }
  if (windows_.size() == kMaxWindows) return std::nullopt;
  windows_.push_back(window);
  return windows_.size() - 1;
}

iterator_range<Use*> joinedValues(Value* join) {
  auto* user = cast<Instruction>(join);
  return make_range(user->op_begin() + (isa<SelectInst>(user) ? 1 : 0), user->op_end());
}

PointerOrigins::PointerOrigins(Function& function, KernelRoots* roots)
    : layout_(function.getDataLayout()), roots_(roots) {
  if (roots == nullptr) return;
  for (const Argument& parameter : function.args()) {
    if (parameter.hasByValAttr() && isConstantParameter(parameter)) {
      constantParameters_.insert(&parameter);
    }
  }
}

std::optional<PointerOrigins::Step> PointerOrigins::stepBack(Value* value, abi::Space space) {
  if (auto* element = dyn_cast<GEPOperator>(value)) {
    // An offset from null is an integer turned into a pointer.
    if (isa<ConstantPointerNull>(element->getPointerOperand())) return std::nullopt;
    return Step{element->getPointerOperand(), alignmentOfOffset(*element, layout_)};
  }
  if (auto* call = dyn_cast<CallBase>(value)) {
    const APInt* mask = nullptr;
    if (match(call, m_Intrinsic<Intrinsic::ptrmask>(m_Value(), m_APInt(mask)))) {
      if (!mask->isNegatedPowerOf2()) return std::nullopt;
      return Step{call->getArgOperand(0), Align(1)};
    }
    if (call->isLaunderOrStripInvariantGroup() || convertsAddressOnly(*call))
      return Step{call->getArgOperand(0), kAnyAlignment};
    return std::nullopt;
  }
  auto* operation = dyn_cast<Operator>(value);
  if (operation == nullptr) return std::nullopt;
  switch (operation->getOpcode()) {
    case Instruction::AddrSpaceCast:
    case Instruction::PtrToInt:
    case Instruction::Freeze:
      return Step{operation->getOperand(0), kAnyAlignment};
    case Instruction::IntToPtr:
      if (!comesFromPointer(operation->getOperand(0), space)) return std::nullopt;
      return Step{operation->getOperand(0), kAnyAlignment};
    default:
      return value->getType()->isIntegerTy() ? stepBackInteger(value, space) : std::nullopt;
  }
}

// Integers may hold tags, or the distance to another buffer, so most arithmetic makes a new root.
std::optional<PointerOrigins::Step> PointerOrigins::stepBackInteger(Value* value,
                                                                    abi::Space space) {
  auto* operation = cast<Operator>(value);
  const bool isShared = space == abi::Space::Shared;
  const unsigned opcode = operation->getOpcode();
  if (opcode == Instruction::Trunc || opcode == Instruction::ZExt) {
    if (!isShared || !comesFromPointer(operation->getOperand(0), space)) return std::nullopt;
    return Step{operation->getOperand(0), kAnyAlignment};
  }
  if (!is_contained(
          {Instruction::Add, Instruction::Sub, Instruction::And, Instruction::Or, Instruction::Xor},
          opcode)) {
    return std::nullopt;
  }

  Value* base = operation->getOperand(0);
  Value* other = operation->getOperand(1);
  if (opcode != Instruction::Sub && !comesFromPointer(base, space)) std::swap(base, other);
  if (!comesFromPointer(base, space) || comesFromPointer(other, space)) return std::nullopt;
  if (opcode == Instruction::And) {
    if (!match(other, m_NegatedPower2())) return std::nullopt;
    return Step{base, Align(1)};
  }
  const APInt* constant = nullptr;
  const bool isOffset =
      (opcode == Instruction::Add || opcode == Instruction::Sub) &&
      (match(other, m_APInt(constant))
           ? constant->isSignedIntN(40)
           : match(other, m_CombineOr(m_Mul(m_Value(), m_Value()), m_Shl(m_Value(), m_Value()))));
  if (!isShared && !isOffset) return std::nullopt;
  return Step{base, fromTrailingZeros(trailingZeros(other, layout_))};
}

bool PointerOrigins::comesFromPointer(Value* integer, abi::Space space) {
  const Key key{integer, keyOf(space)};
  if (const auto known = fromPointer_.find(key); known != fromPointer_.end()) return known->second;
  if (!isa<PHINode>(integer)) {
    fromPointer_[key] = false;
    const bool result =
        isa<PtrToIntOperator>(integer) || mappedAddressOf(*integer) != nullptr ||
        (isa<SelectInst>(integer) ? isJoin(integer, space) : stepBack(integer, space).has_value());
    return fromPointer_[key] = result;
  }
  // A running address: an incoming pointer decides, and the way round the loop then agrees.
  const auto startsAsPointer = [](Value* value) {
    for (unsigned depth = 0; depth < kMaxWholeLookups; ++depth) {
      if (isa<PtrToIntOperator>(value)) return true;
      if (!match(value, m_CombineOr(m_Trunc(m_Value()), m_Add(m_Value(), m_Value())))) break;
      auto* user = cast<User>(value);
      Value* last = user->getOperand(user->getNumOperands() - 1);
      const bool isAddress = match(last, m_TruncOrSelf(m_PtrToInt(m_Value())));
      value = isAddress ? last : user->getOperand(0);
    }
    return false;
  };
  return fromPointer_[key] =
             space == abi::Space::Shared && any_of(joinedValues(integer), startsAsPointer);
}

PointerOrigins::Step PointerOrigins::walkBack(Value* address, abi::Space space) {
  SmallVector<std::pair<Value*, Align>> path;
  SmallPtrSet<Value*, 8> seen;  // Unreachable code may compute a value from itself.
  Step result{address, kAnyAlignment};
  while (seen.insert(result.base).second) {
    if (const auto known = steps_.find({result.base, keyOf(space)}); known != steps_.end()) {
      result = known->second;
      break;
    }
    const std::optional<Step> step = stepBack(result.base, space);
    if (!step) break;
    path.emplace_back(result.base, step->offsetAlignment);
    result.base = step->base;
  }
  for (const auto& [value, alignment] : reverse(path)) {
    result.offsetAlignment = std::min(result.offsetAlignment, alignment);
    steps_[{value, keyOf(space)}] = result;
  }
  return result;
}

Value* PointerOrigins::baseOf(Value* address, abi::Space space) {
  return walkBack(address, space).base;
}

// `node = node->next` needs one lookup of the phi, not one of each pointer that flows into it.
bool PointerOrigins::isLookedUpWhole(Value* value, SmallPtrSetImpl<Value*>& seen) {
  if (isa<ConstantPointerNull, UndefValue>(value)) return true;
  if (isa<LoadInst>(value)) return rootOf(value, abi::Space::Unknown).kind == kLookedUp;
  if (!isa<PHINode, SelectInst>(value) || seen.size() > kMaxWholeLookups) return false;
  return !seen.insert(value).second ||
         all_of(joinedValues(value), [&](Value* arm) { return isLookedUpWhole(arm, seen); });
}

bool PointerOrigins::isJoin(Value* base, abi::Space space) {
  if (!isa<PHINode, SelectInst>(base)) return false;
  const Key key{base, keyOf(space)};
  if (const auto known = joins_.find(key); known != joins_.end()) return known->second;
  bool result = false;
  if (base->getType()->isPointerTy()) {
    SmallPtrSet<Value*, 8> seen;
    result = !isLookedUpWhole(base, seen);
  } else if (isa<PHINode>(base)) {
    result = comesFromPointer(base, space);
  } else {
    result = all_of(joinedValues(base), [&](Value* arm) { return comesFromPointer(arm, space); });
  }
  return joins_[key] = result;
}

bool PointerOrigins::readsConstantParameter(const Instruction& instruction) const {
  const auto* load = dyn_cast<LoadInst>(&instruction);
  return load != nullptr &&
         constantParameters_.contains(load->getPointerOperand()->stripInBoundsConstantOffsets());
}

std::optional<uint32_t> PointerOrigins::parameterIndexOf(Value* pointer) {
  if (roots_ == nullptr || layout_.getTypeStoreSize(pointer->getType()) != sizeof(uint64_t)) {
    return std::nullopt;
  }
  if (auto* cast = dyn_cast<IntToPtrInst>(pointer)) return parameterIndexOf(cast->getOperand(0));
  if (const auto* parameter = dyn_cast<Argument>(pointer)) {
    return roots_->indexOf(parameter->getArgNo(), 0);
  }
  auto* load = dyn_cast<LoadInst>(pointer);
  if (load == nullptr) return std::nullopt;
  APInt offset(layout_.getIndexTypeSizeInBits(load->getPointerOperandType()), 0);
  const Value* base =
      load->getPointerOperand()->stripAndAccumulateConstantOffsets(layout_, offset, true);
  if (!constantParameters_.contains(base)) return std::nullopt;
  const auto* parameter = cast<Argument>(base);
  const uint64_t sizeBytes = layout_.getTypeAllocSize(parameter->getParamByValType());
  if (offset.uge(sizeBytes) || offset.getZExtValue() + sizeof(uint64_t) > sizeBytes) {
    return std::nullopt;
  }
  return roots_->indexOf(parameter->getArgNo(), offset.getZExtValue());
}

Root PointerOrigins::rootOf(Value* root, abi::Space space) {
  if (isa<UndefValue>(root)) return {kUndefined};
  if (const std::optional<Root> variable = variableAt(*root, layout_)) return *variable;
  if (hasPassedBounds(*root)) return {kPassed};
  if (const std::optional<Narrowing> part = narrowingOf(*root)) return {kindOf(*part)};
  if (isMark(*root, PointerMark::Expired)) return {kExpired};
  if (isMark(*root, PointerMark::Watched)) return {kWatched, abi::Space::Shared};
  if (mappedAddressOf(*root) != nullptr) return {kRemote, abi::Space::Shared};

  if (root->getType()->isPointerTy()) {
    const unsigned addressSpace = root->getType()->getPointerAddressSpace();
    if (addressSpace != kGenericSpace && addressSpace != kGlobalSpace) {
      return {kUnbounded, spaceOf(addressSpace)};
    }
    if (isa<IntrinsicInst>(root) && !match(root, m_Intrinsic<Intrinsic::ptrmask>())) {
      return {kUnbounded};
    }
  } else if (space != abi::Space::Global && space != abi::Space::Unknown) {
    return {kUnbounded, space};
  }
  if (const std::optional<uint32_t> index = parameterIndexOf(root)) {
    return {.kind = kKernelParameter, .space = abi::Space::Global, .parameterIndex = *index};
  }
  return {kLookedUp};
}

void PointerOrigins::solveJoins(Value* first, abi::Space space) {
  SetVector<Value*> web;
  web.insert(first);
  for (size_t next = 0; next < web.size(); ++next) {
    for (Value* arm : joinedValues(web[next])) {
      Value* base = baseOf(arm, space);
      while (const std::optional<Narrowing> part = narrowingOf(*base))
        base = baseOf(part->pointer, space);
      if (isJoin(base, space) && !origins_.contains({base, keyOf(space)})) web.insert(base);
    }
  }
  for (Value* member : web) origins_[{member, keyOf(space)}] = {};
  for (bool changed = true; changed;) {
    changed = false;
    for (Value* member : reverse(web)) {
      Origin origin = origins_[{member, keyOf(space)}];
      for (Value* arm : joinedValues(member)) origin = join(origin, originOf(arm, space));
      changed |= std::exchange(origins_[{member, keyOf(space)}], origin) != origin;
    }
  }
}

Origin PointerOrigins::originOf(Value* address, abi::Space space) {
  const Step step = walkBack(address, space);
  if (const std::optional<Narrowing> part = narrowingOf(*step.base)) {
    const Origin whole = originOf(part->pointer, space);
    return {step.base, static_cast<uint16_t>(whole.kinds | kindOf(*part)), whole.space,
            step.offsetAlignment};
  }
  const Key key{step.base, keyOf(space)};
  if (!origins_.contains(key)) {
    if (isJoin(step.base, space)) {
      solveJoins(step.base, space);
    } else {
      const Root root = rootOf(step.base, space);
      origins_[key] = {.root = step.base, .kinds = root.kind, .space = root.space};
    }
  }
  Origin origin = origins_[key];
  origin.offsetAlignment = std::min(origin.offsetAlignment, step.offsetAlignment);
  return origin;
}

Origin PointerOrigins::wholeOriginOf(Value* address, abi::Space space) {
  const Origin origin = originOf(address, space);
  const std::optional<Narrowing> part =
      origin.root != nullptr ? narrowingOf(*origin.root) : std::nullopt;
  if (!part) return origin;
  Origin whole = wholeOriginOf(part->pointer, space);
  whole.offsetAlignment = std::min(whole.offsetAlignment, origin.offsetAlignment);
  return whole;
}

}  // namespace cudamem::pass
