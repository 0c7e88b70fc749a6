#include "bounds/range_tests.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>

#include "abi/checks.h"
#include "bounds/device_library.h"
#include "bounds/fault_notes.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

constexpr unsigned kMaxSteps = 16;
// Constants beyond these stay out of groups, so that the compiler's own sums cannot overflow.
constexpr unsigned kMaxAddendBits = 24;
constexpr unsigned kMaxConstantBits = 32;

AddressForm formOf(const Access& access) {
  const DataLayout& layout = access.instruction->getDataLayout();
  AddressForm form{.base = access.address()};
  auto constant = static_cast<uint64_t>(access.offsetBytes);
  const APInt* added = nullptr;
  for (unsigned step = 0; step < kMaxSteps; ++step) {
    Value* inner = nullptr;
    if (auto* cast = dyn_cast<AddrSpaceCastOperator>(form.base)) {
      form.base = cast->getPointerOperand();
      continue;
    }
    if (match(form.base, m_AddLike(m_Value(inner), m_APInt(added)))) {
      constant += added->getSExtValue();
      form.base = inner;
      continue;
    }
    auto* element = dyn_cast<GEPOperator>(form.base);
    if (element == nullptr || isa<ConstantPointerNull>(element->getPointerOperand())) break;
    const unsigned width = layout.getIndexTypeSizeInBits(element->getType());
    SmallMapVector<Value*, APInt, 4> terms;
    APInt offset(width, 0);
    if (!element->collectOffset(layout, width, terms, offset)) break;
    constant += offset.getSExtValue();
    for (const auto& [index, scale] : reverse(terms)) {
      const bool isExtended = match(index, m_ZExtOrSExt(m_Value(inner)));
      form.terms.push_back(
          {isExtended ? inner : index, scale.getSExtValue(), isa<ZExtInst>(index)});
    }
    form.base = element->getPointerOperand();
  }
  form.constant = static_cast<int64_t>(constant);
  if (form.terms.empty()) return form;
  form.stem = form.terms[0].index;
  if (Value* stem = nullptr; match(form.stem, m_AddLike(m_Value(stem), m_APInt(added))) &&
                             added->isSignedIntN(kMaxAddendBits) &&
                             added->getBitWidth() > kMaxAddendBits) {
    form.stem = stem;
    form.addend = added->getSExtValue();
  }
  return form;
}

bool isSmall(const AddressForm& form) {
  return isIntN(kMaxConstantBits, form.constant) &&
         (form.terms.empty() || isIntN(kMaxConstantBits, form.terms[0].scale));
}

int64_t positionIn(const AddressForm& form) {
  if (!isSmall(form)) return 0;
  return form.constant + (form.terms.empty() ? 0 : form.addend * form.terms[0].scale);
}

Value* emitAddress(Builder& builder, const Check& check) {
  const Access& access = check.access;
  return builder.CreateAdd(genericAddress(builder, access.address(), access.space),
                           builder.getInt64(access.offsetBytes));
}

// An integer that holds a shared variable's generic address is no offset into the shared space.
bool countsFromVariable(const Check& check) {
  if (check.variableAddress == nullptr) return false;
  return check.access.address()->getType()->isPointerTy() ||
         (check.access.space == abi::Space::Shared && check.origin.space == abi::Space::Shared);
}

// A shared address that is held in a word wraps there too.
bool wrapsInWord(const Check& check) {
  return countsFromVariable(check) && check.access.address()->getType()->isIntegerTy(32);
}

Value* addTerms(Builder& builder, Value* offset, const AddressForm& form, int64_t deltaBytes) {
  offset = builder.CreateAdd(offset,
                             builder.getInt64(static_cast<uint64_t>(form.constant) + deltaBytes));
  for (const AddressForm::Term& term : reverse(form.terms)) {
    Value* index = builder.CreateIntCast(term.index, builder.getInt64Ty(), !term.isUnsigned);
    offset = builder.CreateAdd(builder.CreateMul(index, builder.getInt64(term.scale)), offset);
  }
  return offset;
}

// The access's address plus `deltaBytes`, less the base of its bounds.
Value* emitOffset(Builder& builder, const Check& check, const AddressForm& form,
                  int64_t deltaBytes) {
  Value* offset = nullptr;
  if (countsFromVariable(check)) {
    Value* base = form.base;
    if (base->getType()->isIntegerTy() && check.access.address()->getType()->isPointerTy()) {
      base = builder.CreateIntToPtr(base, check.access.address()->getType());
    }
    offset = distanceFromVariable(builder, base, check.origin.root);
    if (check.rootOffset != nullptr) offset = builder.CreateAdd(offset, check.rootOffset);
  } else if (form.base == check.origin.root && form.terms.size() <= 1) {
    offset = builder.CreateSub(genericAddress(builder, form.base, check.access.space),
                               check.bounds.base);
  } else {
    return builder.CreateSub(emitAddress(builder, check),
                             builder.CreateSub(check.bounds.base, builder.getInt64(deltaBytes)));
  }
  return addTerms(builder, offset, form, deltaBytes);
}

// A value whose low bits are those of the address of `aligned`, which is `deltaBytes` after that of
// `anchor`; null if they are known to be zero.
Value* emitAlignmentBits(Builder& builder, const Check& aligned, const Check& anchor,
                         const AddressForm& form, int64_t deltaBytes) {
  const Align alignment = aligned.access.alignment;
  const bool isRootAligned = aligned.rootAlignment >= alignment;
  if (commonAlignment(aligned.origin.offsetAlignment, aligned.access.offsetBytes) >= alignment) {
    if (isRootAligned) return nullptr;
    if (anchor.variableAddress != nullptr) return anchor.variableAddress;
    if (anchor.origin.root != nullptr) {
      return genericAddress(builder, anchor.origin.root, anchor.access.space);
    }
  }
  if (countsFromVariable(anchor)) {
    Value* offset = emitOffset(builder, anchor, form, deltaBytes);
    return isRootAligned ? offset : builder.CreateAdd(offset, anchor.variableAddress);
  }
  Value* address = anchor.access.address();
  if (address->getType()->isIntegerTy()) {
    return builder.CreateAdd(
        address,
        ConstantInt::getSigned(address->getType(), anchor.access.offsetBytes + deltaBytes));
  }
  return builder.CreateAdd(emitAddress(builder, anchor), builder.getInt64(deltaBytes));
}

Value* emitIsAligned(Builder& builder, Value* bits, Align alignment) {
  if (bits == nullptr) return builder.getTrue();
  return builder.CreateIsNull(
      builder.CreateAnd(builder.CreateTrunc(bits, builder.getInt32Ty()), alignment.value() - 1));
}

bool isUnbounded(const Check& check) { return check.origin.isOnly(kUnbounded | kUndefined); }

// From the first byte of the first row to the last byte of the last.
Value* emitExtent(Builder& builder, const Access& access) {
  Value* extent = builder.CreateZExtOrTrunc(access.sizeBytes, builder.getInt64Ty());
  if (access.rows == 1) return extent;
  Value* stride = builder.CreateZExt(access.rowStride, builder.getInt64Ty());
  const uint64_t scale = uint64_t{access.rows - 1} * access.strideUnitBytes;
  return builder.CreateAdd(builder.CreateMul(stride, builder.getInt64(scale)), extent);
}

Value* emitHappens(Builder& builder, const Access& access) {
  Value* happens = builder.getTrue();
  if (access.condition) {
    happens = builder.CreateICmp(access.condition->predicate, access.condition->left,
                                 access.condition->right);
  }
  if (access.lanes == kWarpLanes) return happens;
  Value* lane = builder.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_laneid, {});
  return builder.CreateAnd(builder.CreateICmpULT(lane, builder.getInt32(access.lanes)), happens);
}

bool isIndexFromRoot(const Check& check, const AddressForm& form) {
  return form.base == check.origin.root && check.rootOffset == nullptr && form.terms.size() == 1 &&
         isSmall(form) && form.terms[0].scale > 0 &&
         form.terms[0].index->getType()->isIntegerTy(32);
}

std::optional<std::pair<Value*, Value*>> windowOf(const Check& check, const abi::WindowInfo& info) {
  return check.rootIndex ? check.boundsBuilder->window(info) : std::nullopt;
}

Value* emitIsInWindow(Builder& builder, const RangeGroup::Operands& operands) {
  const auto atMost = operands.isSigned ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE;
  if (isa<Constant>(operands.low) &&
      builder.CreateICmp(atMost, operands.low, operands.high) == builder.getTrue()) {
    return builder.CreateICmpULE(builder.CreateSub(operands.position, operands.low),
                                 builder.CreateSub(operands.high, operands.low));
  }
  return builder.CreateAnd(builder.CreateICmp(atMost, operands.low, operands.position),
                           builder.CreateICmp(atMost, operands.position, operands.high));
}

Value* traitsOf(Builder& builder, const Access& access) {
  return builder.getInt32(
      abi::AccessTraits(access.kind, Log2(access.alignment), access.flags).bits());
}

// Zero where the site itself names the variable.
Value* variableOf(Builder& builder, const Check& check) {
  return check.variableAddress != nullptr ? builder.getInt64(0) : check.bounds.variable;
}

}  // namespace

RangeGroup::RangeGroup(const Check& first)
    : members_{&first},
      anchor_(&first),
      form_(formOf(first.access)),
      firstPosition_(positionIn(form_)),
      begin_(firstPosition_),
      end_(begin_ + static_cast<int64_t>(*first.access.constantSize())),
      maxAddend_(form_.addend),
      mostAligned_(&first),
      mostAlignedPosition_(firstPosition_) {}

std::optional<int64_t> RangeGroup::positionOf(const Check& check, const AddressForm& form) const {
  const auto sameTerms = [&] {
    return form.terms.empty() || (form.terms[0].scale == form_.terms[0].scale &&
                                  form.terms[0].isUnsigned == form_.terms[0].isUnsigned &&
                                  equal(drop_begin(form.terms), drop_begin(form_.terms)));
  };
  if (form.base != form_.base || form.stem != form_.stem || !sameTerms() || !isSmall(form) ||
      !isSmall(form_) || check.bounds.size != anchor_->bounds.size ||
      check.origin.root != anchor_->origin.root) {
    return std::nullopt;
  }
  const int64_t position = positionIn(form);
  const Align common = std::min(check.access.alignment, mostAligned_->access.alignment);
  if (!isAligned(common, position - mostAlignedPosition_)) return std::nullopt;
  return position;
}

std::optional<int64_t> RangeGroup::distanceTo(const Check& check) const {
  const std::optional<int64_t> position = positionOf(check, formOf(check.access));
  return position ? std::optional(*position - firstPosition_) : std::nullopt;
}

bool RangeGroup::tryAdd(const Check& check) {
  AddressForm form = formOf(check.access);
  const std::optional<int64_t> position = positionOf(check, form);
  if (!position) return false;
  members_.push_back(&check);
  begin_ = std::min(begin_, *position);
  end_ = std::max(end_, *position + static_cast<int64_t>(*check.access.constantSize()));
  maxAddend_ = std::max(maxAddend_, form.addend);
  if (check.access.alignment > mostAligned_->access.alignment) {
    mostAligned_ = &check;
    mostAlignedPosition_ = *position;
  }
  if (form.addend < form_.addend) {
    anchor_ = &check;
    form_ = std::move(form);
  }
  return true;
}

// With one index from the root, the test is made in the index's own width.
bool RangeGroup::findIndexWindow(Operands& operands) const {
  if (!isIndexFromRoot(*anchor_, form_)) return false;
  const AddressForm::Term& term = form_.terms[0];
  const int64_t shift = form_.addend * term.scale;
  const abi::WindowInfo info{
      .root = anchor_->rootIndex.value_or(0),
      .kind = term.isUnsigned ? abi::WindowKind::UnsignedIndex : abi::WindowKind::SignedIndex,
      .scale = static_cast<uint32_t>(term.scale),
      .spread = static_cast<uint32_t>(maxAddend_ - form_.addend),
      .beginBytes = begin_ - shift,
      .endBytes = end_ - shift};
  const auto* size = dyn_cast<ConstantInt>(anchor_->bounds.size);
  if (size != nullptr && anchor_->variableAddress != nullptr) {
    const abi::Window window = abi::windowOf(info, 0, {0, size->getZExtValue()});
    operands.low = ConstantInt::get(term.index->getType(), Lo_32(window.low));
    operands.high = ConstantInt::get(term.index->getType(), Lo_32(window.high));
  } else if (const auto window = windowOf(*anchor_, info)) {
    std::tie(operands.low, operands.high) = *window;
  } else {
    return false;
  }
  operands.position = term.index;
  operands.isSigned = !term.isUnsigned;
  return true;
}

RangeGroup::Operands RangeGroup::emitOperands(Builder& builder) const {
  const int64_t position = positionIn(form_);
  Operands operands{.alignmentBits = emitAlignmentBits(builder, *mostAligned_, *anchor_, form_,
                                                       mostAlignedPosition_ - position)};
  if (findIndexWindow(operands)) return operands;
  if (maxAddend_ != form_.addend && form_.terms[0].index->getType()->getIntegerBitWidth() < 64) {
    operands.index = form_.terms[0].index;
  }
  const abi::WindowInfo info{.root = anchor_->rootIndex.value_or(0),
                             .kind = abi::WindowKind::Address,
                             .scale = 1,
                             .spread = 0,
                             .beginBytes = begin_ - position,
                             .endBytes = end_ - position};
  if (const auto window = windowOf(*anchor_, info)) {
    std::tie(operands.low, operands.high) = *window;
    operands.position = emitAddress(builder, *anchor_);
  } else {
    operands.position = emitOffset(builder, *anchor_, form_, begin_ - position);
  }
  return operands;
}

Value* RangeGroup::emitIsAligned(Builder& builder, Value* alignmentBits) const {
  return pass::emitIsAligned(builder, alignmentBits, mostAligned_->access.alignment);
}

// The offset of the lowest byte must be below this.
Value* RangeGroup::emitLimit(Builder& builder) const {
  const auto extent = static_cast<uint64_t>(end_ - begin_);
  const Align common = std::min(anchor_->baseAlignment, mostAligned_->access.alignment);
  if (extent == common.value() && mostAlignedPosition_ == begin_)
    return builder.CreateAnd(anchor_->bounds.size, ~(extent - 1));
  return builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, anchor_->bounds.size,
                                       builder.getInt64(extent - 1));
}

Value* RangeGroup::emitTest(Builder& builder, const Operands& operands) const {
  Value* holds = emitIsAligned(builder, operands.alignmentBits);
  if (isUnbounded(*anchor_)) return holds;
  if (operands.low != nullptr) {
    holds = builder.CreateAnd(emitIsInWindow(builder, operands), holds);
  } else {
    Value* limit = builder.CreateTrunc(emitLimit(builder), operands.position->getType());
    holds = builder.CreateAnd(builder.CreateICmpULT(operands.position, limit), holds);
  }
  if (operands.index == nullptr) return holds;
  const unsigned width = operands.index->getType()->getIntegerBitWidth();
  const bool isUnsigned = form_.terms[0].isUnsigned;
  const APInt most = isUnsigned ? APInt::getMaxValue(width) : APInt::getSignedMaxValue(width);
  return builder.CreateAnd(
      builder.CreateICmp(isUnsigned ? CmpInst::ICMP_ULE : CmpInst::ICMP_SLE, operands.index,
                         builder.getInt(most - (maxAddend_ - form_.addend))),
      holds);
}

Value* RangeGroup::emitTest(Builder& builder) const {
  Operands operands = emitOperands(builder);
  if (wrapsInWord(*anchor_))
    operands.position = builder.CreateTrunc(operands.position, builder.getInt32Ty());
  return emitTest(builder, operands);
}

const AddressForm* RangeGroup::indexedForm() const {
  const bool isIndexed = !form_.terms.empty() && form_.terms[0].index->getType()->isIntegerTy(32) &&
                         isSmall(form_) && form_.base->getType()->isPointerTy() &&
                         anchor_->variableAddress == nullptr;
  return isIndexed ? &form_ : nullptr;
}

bool RangeGroup::differsOnlyInIndex(const RangeGroup& other) const {
  const auto shapeOf = [](const RangeGroup& group) {
    const AddressForm& form = group.form_;
    const int64_t shift = form.addend * form.terms[0].scale;
    return std::tuple(form.base, group.anchor_->bounds.size, form.terms[0].scale,
                      form.terms[0].isUnsigned, group.begin_ - shift, group.end_ - shift,
                      group.maxAddend_ - form.addend);
  };
  return shapeOf(*this) == shapeOf(other) &&
         equal(drop_begin(form_.terms), drop_begin(other.form_.terms));
}

RangeGroup::Operands RangeGroup::emitOperandsAt(Builder& builder, Value* index) const {
  Operands operands;
  if (findIndexWindow(operands)) {
    operands.position = index;
    return operands;
  }
  AddressForm form = form_;
  form.terms[0].index = index;
  Value* start = builder.CreateSub(genericAddress(builder, form.base, anchor_->access.space),
                                   anchor_->bounds.base);
  operands.position = addTerms(builder, start, form, begin_ - positionIn(form_));
  if (maxAddend_ != form_.addend) operands.index = index;
  return operands;
}

bool addToGroups(SmallVectorImpl<RangeGroup>& groups, const Check& check, size_t most) {
  if (any_of(groups, [&](RangeGroup& group) { return group.tryAdd(check); })) return true;
  if (groups.size() >= most) return false;
  groups.emplace_back(check);
  return true;
}

Value* emitTest(Builder& builder, const Check& check) {
  const Access& access = check.access;
  Value* holds = nullptr;
  if (access.constantSize().value_or(~uint64_t{0}) <= kMaxSimpleBytes) {
    holds = RangeGroup(check).emitTest(builder);
  } else {
    const AddressForm form = formOf(access);
    Value* offset = emitOffset(builder, check, form, 0);
    Value* extent = emitExtent(builder, access);
    // The size and the extent are often the same in each round of a loop.
    Value* room = builder.CreateSub(check.bounds.size, extent);
    if (wrapsInWord(check)) {
      offset = builder.CreateTrunc(offset, builder.getInt32Ty());
      room = builder.CreateTrunc(room, builder.getInt32Ty());
    }
    Value* inside = builder.CreateAnd(builder.CreateICmpULE(extent, check.bounds.size),
                                      builder.CreateICmpULE(offset, room));
    Value* aligned =
        emitIsAligned(builder, emitAlignmentBits(builder, check, check, form, 0), access.alignment);
    holds = builder.CreateOr(builder.CreateAnd(inside, aligned), builder.CreateIsNull(extent));
  }
  return builder.CreateOr(holds, builder.CreateNot(emitHappens(builder, access)));
}

Value* emitSlowCall(Builder& builder, const Check& check) {
  const Access& access = check.access;
  Value* address =
      countsFromVariable(check)
          ? builder.CreateAdd(check.variableAddress, emitOffset(builder, check, formOf(access), 0))
          : emitAddress(builder, check);
  Value* extent = builder.CreateSelect(emitHappens(builder, access), emitExtent(builder, access),
                                       builder.getInt64(0));
  return callLibrary(
      builder, LibraryFunction::Judge,
      {check.site, traitsOf(builder, access), variableOf(builder, check), check.launchTag,
       check.caller, address, extent, check.bounds.base, check.bounds.size});
}

void noteUnless(Builder& builder, Value* holds, const Check& check, Value* sizeBytes) {
  Value* variable = builder.CreateTrunc(variableOf(builder, check), builder.getInt32Ty());
  FaultNote note{.holds = holds,
                 .site = check.site,
                 .traits = traitsOf(builder, check.access),
                 .variable = builder.CreateAnd(variable, abi::indexOf(~abi::Handle{0})),
                 .launchTag = check.launchTag,
                 .sizeBytes = sizeBytes != nullptr ? sizeBytes : emitExtent(builder, check.access),
                 .base = check.bounds.base,
                 .size = check.bounds.size};
  // Leave what the test has at hand, so that the hot path computes nothing for the note.
  const AddressForm form = formOf(check.access);
  const bool isFromVariable = countsFromVariable(check);
  if (isIndexFromRoot(check, form) && (isFromVariable || isa<Argument>(form.base))) {
    note.start = isFromVariable ? check.variableAddress : form.base;
    note.index = form.terms[0].index;
    note.isUnsigned = form.terms[0].isUnsigned;
    note.scale = form.terms[0].scale;
    note.constant = form.constant;
  } else {
    note.start = isFromVariable ? check.variableAddress : builder.getInt64(0);
    note.index = isFromVariable ? emitOffset(builder, check, form, 0) : emitAddress(builder, check);
  }
  emitNote(builder, note);
}

}  // namespace cudamem::pass
