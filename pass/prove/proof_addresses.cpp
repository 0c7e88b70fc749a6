// How the translator splits an address into a base and an offset.

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Support/NVPTXAddrSpace.h>

#include "ir/narrowing.h"
#include "prove/proof_translator.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using proof::Op;

constexpr size_t kMaxBases = 8;
constexpr size_t kMaxCases = 12;
constexpr size_t kMaxVisited = 256;
constexpr int64_t kMaxConstantOffset = int64_t{1} << 48;

// A guess, which only decides on which side of a sum the base is looked for.
bool looksLikeAddress(const Value* value, unsigned depth = 0) {
  constexpr unsigned kMaxGuessDepth = 6;
  if (isa<PtrToIntOperator>(value)) return true;
  const auto* operation = dyn_cast<Operator>(value);
  if (operation == nullptr || depth == kMaxGuessDepth || operation->getNumOperands() > 3) {
    return false;
  }
  return is_contained<unsigned>(
             {Instruction::Add, Instruction::Or, Instruction::Xor, Instruction::Trunc,
              Instruction::ZExt, Instruction::PHI, Instruction::Select},
             operation->getOpcode()) &&
         any_of(operation->operands(),
                [&](const Use& operand) { return looksLikeAddress(operand, depth + 1); });
}

// Only a shared address survives being cut to 32 bits.
bool isSharedAddress(const Value* value) {
  const auto* cast = dyn_cast<PtrToIntOperator>(value);
  return cast != nullptr && cast->getPointerAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED;
}

// The address that this one is computed from, if there is just one.
Value* predecessorOf(Value* address) {
  if (const std::optional<Narrowing> part = narrowingOf(*address)) return part->pointer;
  auto* operation = dyn_cast<Operator>(address);
  if (operation == nullptr || operation->getNumOperands() == 0) return nullptr;
  Value* first = operation->getOperand(0);
  const bool isNarrow = address->getType()->isIntegerTy(32);
  switch (operation->getOpcode()) {
    case Instruction::GetElementPtr:
    case Instruction::AddrSpaceCast:
    case Instruction::IntToPtr:
    case Instruction::ZExt:
    case Instruction::Sub:
    case Instruction::Freeze:
      return first;
    case Instruction::PtrToInt:
      return address->getType()->isIntegerTy(64) || (isNarrow && isSharedAddress(address))
                 ? first
                 : nullptr;
    case Instruction::Trunc:
      return isNarrow && isSharedAddress(first) ? first : nullptr;
    case Instruction::Add:
    case Instruction::Or:
    case Instruction::Xor:
      return looksLikeAddress(operation->getOperand(1)) ? operation->getOperand(1) : first;
    default:
      return nullptr;
  }
}

// Then setting or flipping those bits in an address does the same to its offset.
bool isWithinAlignment(const Value* bits, const ProofTarget& target, const DataLayout& layout) {
  const KnownBits known = computeKnownBits(bits, layout, nullptr, nullptr, nullptr,
                                           /*UseInstrInfo=*/false);
  return target.kind != ProofTarget::Kind::Parameter && known.getMaxValue().ult(target.alignment);
}

bool suits(const ProofTarget& target, const ProofQuery& query) {
  if (!isPowerOf2_64(query.alignment) || !isUInt<32>(query.alignment)) return false;
  return target.kind == ProofTarget::Kind::Parameter ? target.rootIndex < proof::kMaxRoots
                                                     : target.alignment >= query.alignment;
}

proof::Target programTarget(const ProofTarget& target) {
  switch (target.kind) {
    case ProofTarget::Kind::Variable:
      return {.kind = proof::Target::Kind::Variable, .value = target.sizeBytes};
    case ProofTarget::Kind::DynamicShared:
      return {.kind = proof::Target::Kind::DynamicShared};
    case ProofTarget::Kind::Parameter:
      break;
  }
  return {.kind = proof::Target::Kind::Root, .value = target.rootIndex};
}

}  // namespace

std::optional<uint32_t> ProofTranslator::baseAt(Value* value) {
  const auto [entry, isNew] = baseAt_.try_emplace(value);
  if (!isNew) return entry->second;
  if (const std::optional<ProofTarget> target = targetOf_(value)) {
    entry->second = bases_.size();
    bases_.push_back({.start = value, .target = *target});
  }
  return entry->second;
}

ProofTranslator::BaseSet ProofTranslator::basesOf(Value* address) {
  SmallSetVector<uint32_t, kMaxBases> found;
  SmallSetVector<Value*, 16> values;
  values.insert(address);
  const auto visit = [&](Value* value) {
    if (const auto known = basesOf_.find(value); known != basesOf_.end()) {
      found.insert_range(known->second);
      return !known->second.empty();
    }
    if (!isScalar(value)) return false;
    if (const std::optional<uint32_t> base = baseAt(value)) {
      found.insert(*base);
    } else if (Value* predecessor = predecessorOf(value)) {
      values.insert(predecessor);
    } else if (auto* node = dyn_cast<PHINode>(value)) {
      values.insert_range(node->incoming_values());
    } else if (auto* select = dyn_cast<SelectInst>(value)) {
      values.insert(select->getTrueValue());
      values.insert(select->getFalseValue());
    } else {
      return false;
    }
    return true;
  };
  bool isKnown = true;
  for (size_t i = 0; i < values.size() && isKnown; ++i) {
    isKnown = i < kMaxVisited && visit(values[i]) && found.size() <= kMaxBases;
  }
  return basesOf_[address] = isKnown ? BaseSet(found.begin(), found.end()) : BaseSet();
}

// Only for values that basesOf() has vouched for.
std::optional<uint32_t> ProofTranslator::computeAddress(Value* value, Facet facet) {
  const unsigned width = widthOf(value, facet);
  if (const std::optional<uint32_t> base = baseAt(value)) {
    return nodes_.constant(width, facet == Facet::Base ? *base : 0);
  }
  Value* predecessor = predecessorOf(value);
  if (predecessor == nullptr) return merge(value, facet);
  const uint32_t before = translate(predecessor, facet);
  if (facet == Facet::Base || narrowingOf(*value)) return before;

  auto* operation = cast<Operator>(value);
  if (auto* element = dyn_cast<GEPOperator>(operation)) {
    const std::optional<uint32_t> distance = elementOffset(*element);
    return distance ? std::optional(nodes_.sum(before, *distance)) : std::nullopt;
  }
  if (operation->getNumOperands() == 2) {
    Value* other = operation->getOperand(operation->getOperand(0) == predecessor ? 1 : 0);
    const unsigned opcode = operation->getOpcode();
    if (opcode == Instruction::Add || opcode == Instruction::Sub)
      return nodes_.binary(opcode == Instruction::Add ? Op::Add : Op::Sub, before, number(other));
    if (!all_of(basesOf(value), [&](uint32_t base) {
          return isWithinAlignment(other, bases_[base].target, layout_);
        })) {
      return std::nullopt;
    }
    return nodes_.binary(opcode == Instruction::Or ? Op::Or : Op::Xor, before, number(other),
                         operation->hasPoisonGeneratingFlags() ? proof::kOperandsAgree : 0);
  }
  // Widening an address widens its offset, provided that is not negative.
  const bool widens = nodes_[before].width < width;
  return nodes_.resize(before, width, Op::ZExt, widens ? proof::kOperandsAgree : 0);
}

std::optional<uint32_t> ProofTranslator::elementOffset(GEPOperator& element) {
  uint32_t total = nodes_.constant(64, 0);
  for (auto step = gep_type_begin(element); step != gep_type_end(element); ++step) {
    Value* index = step.getOperand();
    if (!isScalar(index)) return std::nullopt;
    uint32_t distance = 0;
    if (StructType* type = step.getStructTypeOrNull()) {
      const uint64_t field = cast<ConstantInt>(index)->getZExtValue();
      distance = nodes_.constant(64, layout_.getStructLayout(type)->getElementOffset(field));
    } else if (const uint64_t stride = step.getSequentialElementStride(layout_);
               auto* constant = dyn_cast<ConstantInt>(index)) {
      distance = nodes_.constant(64, static_cast<int64_t>(stride * constant->getSExtValue()));
    } else {
      distance = nodes_.resize(number(index), 64, Op::SExt);
      if (stride != 1) distance = nodes_.binary(Op::Mul, distance, nodes_.constant(64, stride));
    }
    total = nodes_.sum(total, distance);
  }
  return total;
}

// A pointer as a number, for null tests, alignment tests and loops that run up to an end pointer.
std::optional<uint32_t> ProofTranslator::pointerNumber(Value* pointer, uint8_t lowBits) {
  if (widthOf(pointer, Facet::Number) != 64) return std::nullopt;
  if (isa<ConstantPointerNull>(pointer)) return nodes_.constant(64, 0);
  const BaseSet bases = basesOf(pointer);
  if (bases.size() != 1) return std::nullopt;

  const unsigned space = pointer->getType()->getPointerAddressSpace();
  const Base base = bases_[bases.front()];
  uint32_t start = 0;
  if (base.target.kind == ProofTarget::Kind::Parameter) {
    std::optional<proof::Input> input = inputOf(base.start);
    if (!input || input->sizeBytes != 8 || space > NVPTXAS::ADDRESS_SPACE_GLOBAL)
      return std::nullopt;
    input->kind = proof::Input::Kind::Pointer;
    input->lowBits = lowBits;
    start = nodes_.input(64, *input);
  } else {
    const auto [known, isNew] = baseAddresses_.try_emplace({bases.front(), space});
    if (isNew) {
      // Aligned, and far from the top of the address space.
      const uint32_t slot = nodes_.binary(
          Op::LShr, nodes_.fresh(Op::Unknown, 64, proof::kNone),
          nodes_.constant(64, 2 + Log2_64(std::max<uint64_t>(base.target.alignment, 1))));
      known->second = nodes_.binary(Op::Mul, slot, nodes_.constant(64, base.target.alignment));
    }
    start = known->second;
  }
  return nodes_.sum(start, translate(pointer, Facet::Offset));
}

std::optional<uint32_t> ProofTranslator::offsetOf(const ProofQuery& query) {
  const uint32_t start =
      nodes_.resize(translate(query.address, Facet::Offset), 64, Op::ZExt, proof::kOperandsAgree);
  const uint32_t offset = nodes_.sum(start, nodes_.constant(64, query.offsetBytes));
  if (query.rows == 1) return offset;
  if (query.rowStride == nullptr || !isScalar(query.rowStride)) return std::nullopt;
  const uint32_t stride =
      nodes_.resize(number(query.rowStride), 64, Op::ZExt, proof::kOperandsAgree);
  const uint32_t strideBytes =
      nodes_.binary(Op::Mul, stride, nodes_.constant(64, query.strideUnitBytes));
  const uint32_t row = nodes_.index(nodes_.constant(64, query.rows), kRowIndex);
  return nodes_.sum(offset, nodes_.binary(Op::Mul, row, strideBytes));
}

uint32_t ProofTranslator::scopeOf(const ProofQuery& query, uint32_t size) {
  uint32_t scope = scopeOf(query.at->getParent());
  if (query.left != nullptr && CmpInst::isIntPredicate(query.predicate) && isScalar(query.left) &&
      query.left->getType() == query.right->getType()) {
    scope = addScope(scope, comparison(query.predicate, query.left, query.right));
  }
  if (nodes_.constantOf(size)) return scope;
  return addScope(scope, nodes_.binary(Op::ULess, nodes_.constant(64, 0), size));
}

// The optimiser merges the accesses of several branches into one whose address is chosen. Taken
// apart again, each is judged under its own guard.
SmallVector<ProofTranslator::Case, 1> ProofTranslator::casesOf(const Case& whole) {
  SmallVector<Case, 1> cases{whole};
  for (size_t i = 0; i < cases.size() && cases.size() < kMaxCases;) {
    const Case both = cases[i];
    std::optional<uint32_t> condition = nodes_.findChoice(both.base);
    if (!condition) condition = nodes_.findChoice(both.offset);
    if (!condition) {
      ++i;
      continue;
    }
    const auto side = [&](bool truth) {
      return Case{.scope = addScope(both.scope, truth ? *condition : nodes_.negation(*condition)),
                  .offset = nodes_.choosing(both.offset, *condition, truth),
                  .base = nodes_.choosing(both.base, *condition, truth)};
    };
    cases[i] = side(true);
    cases.push_back(side(false));
  }
  return cases;
}

void ProofTranslator::addPartAccesses(Value* part, uint32_t scope, uint32_t offset, uint32_t size,
                                      SmallVectorImpl<proof::Access>& accesses) {
  const auto add = [&](uint32_t position, int64_t length, uint64_t limit) {
    accesses.push_back({.scope = scope,
                        .offset = position,
                        .begin = 0,
                        .end = length,
                        .alignment = 1,
                        .target = {.kind = proof::Target::Kind::Variable, .value = limit}});
  };
  const uint32_t before = nodes_.binary(Op::Sub, offset, translate(part, Facet::Offset));
  const uint32_t partSize = number(narrowingOf(*part)->sizeBytes);
  const std::optional<int64_t> length = nodes_.constantOf(size);
  const int64_t limit = nodes_.constantOf(partSize).value_or(0);
  if (length && limit > 0 && limit < kMaxConstantOffset) return add(before, *length, limit);
  // Neither the room before the access nor the room after it may be negative.
  add(before, 1, kMaxConstantOffset);
  add(nodes_.binary(Op::Sub, partSize, nodes_.sum(before, size)), 1, kMaxConstantOffset);
}

std::optional<SmallVector<proof::Access, 1>> ProofTranslator::accessesOf(const ProofQuery& query) {
  SmallVector<proof::Access, 1> accesses;
  if (!dominators_.isReachableFromEntry(query.at->getParent()) || !isScalar(query.sizeBytes)) {
    return std::nullopt;
  }
  const uint32_t size = nodes_.resize(number(query.sizeBytes), 64, Op::ZExt);
  const int64_t length = nodes_.constantOf(size).value_or(1);
  if (length == 0 || query.rows == 0) return accesses;
  const BaseSet bases = basesOf(query.address);
  if (bases.empty() ||
      !all_of(bases, [&](uint32_t base) { return suits(bases_[base].target, query); }) ||
      length < 0 || length > kMaxConstantOffset) {
    return std::nullopt;
  }
  const std::optional<uint32_t> offset = offsetOf(query);
  if (!offset) return std::nullopt;
  const uint32_t which =
      bases.size() > 1 ? translate(query.address, Facet::Base) : nodes_.constant(32, bases.front());

  const uint32_t scope = scopeOf(query, size);
  for (Value* part : query.parts) addPartAccesses(part, scope, *offset, size, accesses);
  for (const Case& each : casesOf({.scope = scope, .offset = *offset, .base = which})) {
    const auto [rest, begin] = nodes_.split(each.offset);
    if (begin < -kMaxConstantOffset || begin > kMaxConstantOffset) return std::nullopt;
    for (const uint32_t base : bases) {
      proof::Access access{.scope = each.scope,
                           .offset = rest,
                           .begin = begin,
                           .end = begin + length,
                           .alignment = static_cast<uint32_t>(query.alignment),
                           .target = programTarget(bases_[base].target)};
      if (const std::optional<int64_t> only = nodes_.constantOf(each.base)) {
        if (*only != base) continue;
      } else {
        access.scope =
            addScope(each.scope, nodes_.binary(Op::Equal, each.base, nodes_.constant(32, base)));
      }
      accesses.push_back(access);
      if (nodes_.constantOf(size)) continue;
      // That was the first byte. This is any byte.
      access.offset = nodes_.sum(rest, nodes_.index(size, kByteIndex));
      access.alignment = 1;
      accesses.push_back(access);
    }
  }
  return accesses;
}

}  // namespace cudamem::pass
