#include "bounds/loop_progress.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

// Iteration numbers and steps below 2^31 keep their product, and an offset on top, within 63 bits.
constexpr uint64_t kLimit = uint64_t{1} << 31;
constexpr size_t kMaxValues = 256;
constexpr unsigned kMaxFactorDepth = 4;
constexpr unsigned kMaxUnitBits = 8;

bool isStill(Value* step) { return match(step, m_Zero()); }

bool hasBlockSizeAsFactor(const Value* value, unsigned depth = 0) {
  if (const auto* call = dyn_cast<IntrinsicInst>(value))
    return call->getCalledFunction()->getName().contains(".sreg.ntid.");
  const bool isProduct = isa<CastInst, MulOperator, ShlOperator>(value);
  return isProduct && depth < kMaxFactorDepth &&
         any_of(
             cast<User>(value)->operand_values(),
             [&](const Value* factor) { return hasBlockSizeAsFactor(factor, depth + 1); });
}

}  // namespace

Value* threadStrideOf(const Loop& loop) {
  for (const PHINode& phi : loop.getHeader()->phis()) {
    Value* step = nullptr;
    if (match(phi.getIncomingValueForBlock(loop.getLoopLatch()),
              m_c_Add(m_Specific(&phi), m_Value(step))) &&
        loop.isLoopInvariant(step) && hasBlockSizeAsFactor(step)) {
      return step;
    }
  }
  return nullptr;
}

LoopProgress::LoopProgress(Loop& loop, const DominatorTree& tree, Value* stride)
    : loop_(loop),
      tree_(tree),
      builder_(loop.getLoopPreheader()->getTerminator()),
      stride_(stride),
      assumptions_(builder_.getTrue()) {
  if (stride == nullptr) return;
  const KnownBits known = computeKnownBits(stride, loop.getHeader()->getDataLayout());
  unitBits_ = std::min(known.countMinTrailingZeros(), kMaxUnitBits);
}

void LoopProgress::assume(Value* condition) {
  assumptions_ = builder_.CreateAnd(assumptions_, condition);
}

std::optional<LoopProgress::Linear> LoopProgress::linear(Value* value, Walk& walk) {
  if (!value->getType()->isIntOrPtrTy() || value->getType()->getScalarSizeInBits() > 64) {
    return std::nullopt;
  }
  if (loop_.isLoopInvariant(value)) {
    if (value->getType()->isPointerTy())
      value = builder_.CreatePtrToInt(value, builder_.getInt64Ty());
    return Linear{value, Constant::getNullValue(value->getType())};
  }
  if (const auto known = walk.known.find(value); known != walk.known.end()) return known->second;
  if (walk.known.size() >= kMaxValues) return std::nullopt;
  walk.known[value] = std::nullopt;
  const std::optional<Linear> result = linearInLoop(*cast<Instruction>(value), walk);
  return walk.known[value] = result;
}

std::optional<LoopProgress::Linear> LoopProgress::extend(std::optional<Linear> narrow,
                                                         bool isSigned, Walk& walk) {
  if (!narrow) return std::nullopt;
  Type* longWord = builder_.getInt64Ty();
  Type* type = narrow->first->getType();
  if (type == longWord) return narrow;
  const Linear wide{builder_.CreateIntCast(narrow->first, longWord, isSigned),
                    builder_.CreateSExt(narrow->step, longWord)};
  if (isStill(narrow->step)) return wide;
  if (walk.refusesExtensions || type->getIntegerBitWidth() > 32) return std::nullopt;
  if (walk.last != nullptr) {
    Value* atLast = builder_.CreateAdd(wide.first, builder_.CreateMul(wide.step, walk.last));
    Value* wrapped = builder_.CreateIntCast(builder_.CreateTrunc(atLast, type), longWord, isSigned);
    walk.holds = builder_.CreateAnd(walk.holds, builder_.CreateICmpEQ(atLast, wrapped));
  }
  return wide;
}

std::optional<LoopProgress::Linear> LoopProgress::element(GetElementPtrInst& pointer, Walk& walk) {
  SmallMapVector<Value*, APInt, 4> terms;
  APInt constant(64, 0);
  const DataLayout& layout = pointer.getDataLayout();
  if (layout.getIndexTypeSizeInBits(pointer.getType()) != 64 ||
      !pointer.collectOffset(layout, 64, terms, constant)) {
    return std::nullopt;
  }
  std::optional<Linear> sum = linear(pointer.getPointerOperand(), walk);
  if (!sum) return std::nullopt;
  sum->first = builder_.CreateAdd(sum->first, builder_.getInt(constant));
  for (const auto& [index, scale] : terms) {
    const std::optional<Linear> term = extend(linear(index, walk), true, walk);
    if (!term) return std::nullopt;
    Value* factor = builder_.getInt(scale);
    sum = {builder_.CreateAdd(sum->first, builder_.CreateMul(term->first, factor)),
           builder_.CreateAdd(sum->step, builder_.CreateMul(term->step, factor))};
  }
  return sum;
}

// Evaluating the next value with the phi standing for "zero, in steps of one" shows whether it is
// the phi plus something that does not change. Any other phi on the way makes that fail.
std::optional<LoopProgress::Linear> LoopProgress::inductionVariable(PHINode& phi, Walk& walk) {
  if (phi.getParent() != loop_.getHeader()) return std::nullopt;
  const std::optional<Linear> start =
      linear(phi.getIncomingValueForBlock(loop_.getLoopPreheader()), walk);
  if (!start) return std::nullopt;
  Type* type = start->first->getType();
  Walk once{.refusesExtensions = true};
  for (PHINode& other : phi.getParent()->phis()) once.known[&other] = std::nullopt;
  once.known[&phi] = Linear{ConstantInt::get(type, 0), ConstantInt::get(type, 1)};
  const std::optional<Linear> next =
      linear(phi.getIncomingValueForBlock(loop_.getLoopLatch()), once);
  if (!next || !match(next->step, m_One())) return std::nullopt;
  if (stride_ == nullptr) return Linear{start->first, next->first};
  if (next->first != stride_) return std::nullopt;
  return Linear{start->first, ConstantInt::get(type, uint64_t{1} << unitBits_)};
}

std::optional<LoopProgress::Linear> LoopProgress::linearInLoop(Instruction& instruction,
                                                               Walk& walk) {
  if (auto* phi = dyn_cast<PHINode>(&instruction)) return inductionVariable(*phi, walk);
  if (auto* pointer = dyn_cast<GetElementPtrInst>(&instruction)) return element(*pointer, walk);
  if (!isa<CastInst, BinaryOperator, FreezeInst>(instruction)) return std::nullopt;
  const std::optional<Linear> left = linear(instruction.getOperand(0), walk);
  if (!left) return std::nullopt;
  Type* type = instruction.getType()->isPointerTy() ? builder_.getInt64Ty() : instruction.getType();

  if (isa<FreezeInst>(instruction)) return left;
  if (isa<AddrSpaceCastInst>(instruction)) {
    Value* first = builder_.CreateIntToPtr(left->first, instruction.getOperand(0)->getType());
    first = builder_.CreateAddrSpaceCast(first, instruction.getType());
    return Linear{builder_.CreatePtrToInt(first, type), left->step};
  }
  if (isa<CastInst>(instruction)) {
    const bool widens = type->getIntegerBitWidth() > left->first->getType()->getIntegerBitWidth();
    const std::optional<Linear> wide =
        widens ? extend(left, isa<SExtInst>(instruction), walk) : left;
    if (!wide) return std::nullopt;
    return Linear{builder_.CreateTrunc(wide->first, type), builder_.CreateTrunc(wide->step, type)};
  }

  const std::optional<Linear> right = linear(instruction.getOperand(1), walk);
  if (!right) return std::nullopt;
  const auto both = [&](Instruction::BinaryOps operation, Value* first, Value* step) {
    return Linear{builder_.CreateBinOp(operation, left->first, first),
                  builder_.CreateBinOp(operation, left->step, step)};
  };
  if (match(&instruction, m_AddLike(m_Value(), m_Value()))) {
    return both(Instruction::Add, right->first, right->step);
  }
  switch (instruction.getOpcode()) {
    case Instruction::Sub:
      return both(Instruction::Sub, right->first, right->step);
    case Instruction::Shl:
      if (!isStill(right->step)) return std::nullopt;
      return both(Instruction::Shl, right->first, right->first);
    case Instruction::Mul:
      if (isStill(right->step)) return both(Instruction::Mul, right->first, right->first);
      if (!isStill(left->step)) return std::nullopt;
      return Linear{builder_.CreateMul(left->first, right->first),
                    builder_.CreateMul(left->first, right->step)};
    default:
      return std::nullopt;
  }
}

// The iteration in which this exit is taken at the latest.
Value* LoopProgress::exitIteration(BasicBlock& exiting) {
  auto* branch = dyn_cast<BranchInst>(exiting.getTerminator());
  auto* compare = branch != nullptr ? dyn_cast<ICmpInst>(branch->getCondition()) : nullptr;
  if (compare == nullptr || !tree_.dominates(&exiting, loop_.getLoopLatch())) return nullptr;
  CmpInst::Predicate goesOn = loop_.contains(branch->getSuccessor(0))
                                  ? compare->getPredicate()
                                  : compare->getInversePredicate();
  Walk walk{.refusesExtensions = true};
  std::optional<Linear> moving = linear(compare->getOperand(0), walk);
  std::optional<Linear> bound = linear(compare->getOperand(1), walk);
  if (moving && isStill(moving->step)) {
    std::swap(moving, bound);
    goesOn = CmpInst::getSwappedPredicate(goesOn);
  }
  if (!moving || !bound || isStill(moving->step) || !isStill(bound->step) ||
      goesOn == CmpInst::ICMP_EQ) {
    return nullptr;
  }

  // Complementing both sides turns a loop that counts down into one that counts up.
  const bool countsDown = goesOn == CmpInst::ICMP_NE
                              ? match(moving->step, m_Negative())
                              : ICmpInst::isGT(goesOn) || ICmpInst::isGE(goesOn);
  Value* first = countsDown ? builder_.CreateNot(moving->first) : moving->first;
  Value* limit = countsDown ? builder_.CreateNot(bound->first) : bound->first;
  Value* step = countsDown ? builder_.CreateNeg(moving->step) : moving->step;
  if (countsDown) goesOn = CmpInst::getSwappedPredicate(goesOn);
  Type* type = step->getType();
  if (stride_ != nullptr) {
    const bool isCounter = type == stride_->getType() && !countsDown &&
                           goesOn != CmpInst::ICMP_NE &&
                           match(step, m_SpecificInt(uint64_t{1} << unitBits_));
    if (!isCounter) return nullptr;
    step = stride_;
  }
  Value* zero = ConstantInt::get(type, 0);
  Value* one = ConstantInt::get(type, 1);
  assume(builder_.CreateICmpSGT(step, zero));
  Value* divisor = builder_.CreateBinaryIntrinsic(Intrinsic::umax, step, one);
  Value* distance = builder_.CreateSub(limit, first);

  Value* iteration = nullptr;
  if (goesOn == CmpInst::ICMP_NE) {
    iteration = builder_.CreateUDiv(distance, divisor);
    assume(builder_.CreateICmpEQ(builder_.CreateMul(iteration, divisor), distance));
  } else {
    const unsigned width = type->getIntegerBitWidth();
    const APInt highest =
        CmpInst::isSigned(goesOn) ? APInt::getSignedMaxValue(width) : APInt::getMaxValue(width);
    assume(builder_.CreateICmp(CmpInst::getNonStrictPredicate(goesOn), limit,
                               builder_.CreateSub(builder_.getInt(highest), step)));
    if (CmpInst::isStrictPredicate(goesOn)) distance = builder_.CreateSub(distance, one);
    Value* steps = stride_ != nullptr
                       ? builder_.CreateLShr(builder_.CreateAdd(distance, step), unitBits_)
                       : builder_.CreateAdd(builder_.CreateUDiv(distance, divisor), one);
    iteration = builder_.CreateSelect(builder_.CreateICmp(goesOn, first, limit), steps, zero);
  }
  iteration = builder_.CreateZExt(iteration, builder_.getInt64Ty());
  assume(builder_.CreateICmpULT(iteration, builder_.getInt64(kLimit)));
  return builder_.CreateAnd(iteration, kLimit - 1);
}

Value* LoopProgress::lastIterationOf(const BasicBlock& block) {
  if (!exitIteration_) {
    exitIteration_ = nullptr;
    SmallVector<BasicBlock*> exits;
    loop_.getExitingBlocks(exits);
    if (auto* latch = find(exits, loop_.getLoopLatch()); latch != exits.end()) {
      std::rotate(exits.begin(), latch, latch + 1);
    }
    for (BasicBlock* exit : exits) {
      exiting_ = exit;
      exitIteration_ = exitIteration(*exit);
      if (*exitIteration_ != nullptr) break;
    }
  }
  Value* last = *exitIteration_;
  if (last == nullptr || !tree_.properlyDominates(exiting_, &block)) return last;
  Value* round = stride_ != nullptr
                     ? builder_.CreateLShr(builder_.CreateZExt(stride_, last->getType()), unitBits_)
                     : builder_.getInt64(1);
  return builder_.CreateBinaryIntrinsic(Intrinsic::usub_sat, last, round);
}

bool LoopProgress::ends(Value* value, Value* last, Value*& atFirst, Value*& atLast, Value*& holds) {
  Walk walk{.last = last, .holds = holds};
  const std::optional<Linear> wide = extend(linear(value, walk), true, walk);
  if (!wide) return false;
  Value* biasedStep = builder_.CreateAdd(wide->step, builder_.getInt64(kLimit));
  holds = builder_.CreateAnd(walk.holds,
                             builder_.CreateICmpULT(biasedStep, builder_.getInt64(2 * kLimit)));
  atFirst = builder_.CreateTrunc(wide->first, value->getType());
  atLast = builder_.CreateTrunc(
      builder_.CreateAdd(wide->first, builder_.CreateMul(wide->step, last)), value->getType());
  return true;
}

std::optional<LoopProgress::Linear> LoopProgress::narrowForm(Value* value) {
  Walk walk{.refusesExtensions = true};
  return linear(value, walk);
}

Value* LoopProgress::lowBits(Value* value) {
  Walk walk;
  const std::optional<Linear> form = linear(value, walk);
  return form ? builder_.CreateOr(form->first, form->step) : nullptr;
}

}  // namespace cudamem::pass
