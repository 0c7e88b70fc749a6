// How the translator turns integers into nodes.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "prove/proof_translator.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using proof::Op;

constexpr unsigned kMaxDepth = 200;
constexpr unsigned kWarpSize = 32;
// What an alignment test may learn of a pointer parameter.
constexpr uint8_t kAlignmentBits = 8;

// In the order of Op::Shape.
constexpr std::array kSizeRegisters = {
    Intrinsic::nvvm_read_ptx_sreg_ntid_x,   Intrinsic::nvvm_read_ptx_sreg_ntid_y,
    Intrinsic::nvvm_read_ptx_sreg_ntid_z,   Intrinsic::nvvm_read_ptx_sreg_nctaid_x,
    Intrinsic::nvvm_read_ptx_sreg_nctaid_y, Intrinsic::nvvm_read_ptx_sreg_nctaid_z};
constexpr std::array kIndexRegisters = {
    Intrinsic::nvvm_read_ptx_sreg_tid_x,   Intrinsic::nvvm_read_ptx_sreg_tid_y,
    Intrinsic::nvvm_read_ptx_sreg_tid_z,   Intrinsic::nvvm_read_ptx_sreg_ctaid_x,
    Intrinsic::nvvm_read_ptx_sreg_ctaid_y, Intrinsic::nvvm_read_ptx_sreg_ctaid_z};

constexpr std::pair<unsigned, Op> kBinaryOperators[] = {
    {Instruction::Add, Op::Add},   {Instruction::Sub, Op::Sub},   {Instruction::Mul, Op::Mul},
    {Instruction::Shl, Op::Shl},   {Instruction::LShr, Op::LShr}, {Instruction::AShr, Op::AShr},
    {Instruction::UDiv, Op::UDiv}, {Instruction::SDiv, Op::SDiv}, {Instruction::URem, Op::URem},
    {Instruction::SRem, Op::SRem}, {Instruction::And, Op::And},   {Instruction::Or, Op::Or},
    {Instruction::Xor, Op::Xor}};

uint8_t promisesOf(const Operator& operation) {
  const auto* instruction = dyn_cast<Instruction>(&operation);
  uint8_t promises = 0;
  const auto noteWrapFlags = [&](const auto* flags) {
    if (flags != nullptr && flags->hasNoSignedWrap()) promises |= proof::kNoSignedWrap;
    if (flags != nullptr && flags->hasNoUnsignedWrap()) promises |= proof::kNoUnsignedWrap;
  };
  noteWrapFlags(dyn_cast<OverflowingBinaryOperator>(&operation));
  noteWrapFlags(dyn_cast_or_null<TruncInst>(instruction));
  // An operation that can wrap has no other flag.
  const bool hasOtherFlag = promises == 0 && operation.hasPoisonGeneratingFlags();
  return hasOtherFlag ? uint8_t{proof::kOperandsAgree} : promises;
}

bool hasReducibleFlow(Function& function, const LoopInfo& loops) {
  ReversePostOrderTraversal<const Function*> order(&function);
  return !containsIrreducibleCFG<const BasicBlock*>(order, loops);
}

}  // namespace

ProofTranslator::ProofTranslator(Function& function, TargetOf targetOf, proof::Program& program)
    : function_(function),
      layout_(function.getDataLayout()),
      targetOf_(targetOf),
      program_(program),
      nodes_(program),
      dominators_(function),
      postDominators_(function),
      loopInfo_(dominators_),
      isReducible_(hasReducibleFlow(function, loopInfo_)),
      scopeDepths_{0} {
  program_.scopes.emplace_back();
}

bool ProofTranslator::isScalar(const Value* value) const {
  return value->getType()->isIntOrPtrTy() && widthOf(value, Facet::Number) <= 64;
}

unsigned ProofTranslator::widthOf(const Value* value, Facet facet) const {
  if (facet == Facet::Base) return 32;
  if (facet == Facet::Offset && value->getType()->isPointerTy()) return 64;
  return layout_.getTypeSizeInBits(value->getType()).getFixedValue();
}

uint32_t ProofTranslator::unknown(const Value* value, Facet facet) {
  const auto* instruction = dyn_cast<Instruction>(value);
  const Loop* loop =
      instruction != nullptr ? loopInfo_.getLoopFor(instruction->getParent()) : nullptr;
  return nodes_.fresh(Op::Unknown, widthOf(value, facet), loopOf(loop));
}

uint32_t ProofTranslator::translate(Value* value, Facet facet) {
  const std::pair key(value, static_cast<uint8_t>(facet));
  if (const auto known = translated_.find(key); known != translated_.end()) return known->second;
  std::optional<uint32_t> node;
  if (++depth_ <= kMaxDepth) {
    node = facet == Facet::Number ? computeNumber(value) : computeAddress(value, facet);
  }
  --depth_;
  const uint32_t result = node ? *node : unknown(value, facet);
  // Each use of undef may see another value.
  if (!isa<UndefValue>(value)) translated_[key] = result;
  return result;
}

std::optional<uint32_t> ProofTranslator::merge(Value* value, Facet facet) {
  if (auto* node = dyn_cast<PHINode>(value)) return phi(*node, facet);
  if (auto* frozen = dyn_cast<FreezeInst>(value)) {
    if (isa<UndefValue>(frozen->getOperand(0))) return std::nullopt;
    return translate(frozen->getOperand(0), facet);
  }
  auto* select = dyn_cast<SelectInst>(value);
  if (select == nullptr) return std::nullopt;
  const uint32_t condition = number(select->getCondition());
  const uint32_t ifTrue = translate(select->getTrueValue(), facet);
  return nodes_.select(condition, ifTrue, translate(select->getFalseValue(), facet));
}

std::optional<uint32_t> ProofTranslator::computeNumber(Value* value) {
  if (value->getType()->isPointerTy()) return pointerNumber(value, 0);
  const unsigned width = widthOf(value, Facet::Number);
  if (auto* constant = dyn_cast<ConstantInt>(value)) {
    return nodes_.constant(width, constant->getSExtValue());
  }
  if (const std::optional<proof::Input> input = inputOf(value)) return nodes_.input(width, *input);
  if (auto* call = dyn_cast<CallInst>(value)) return callResult(*call);
  auto* operation = dyn_cast<Operator>(value);
  if (operation == nullptr ||
      !all_of(operation->operands(), [&](const Use& operand) { return isScalar(operand); })) {
    return std::nullopt;
  }

  for (const auto& [opcode, op] : kBinaryOperators) {
    if (opcode != operation->getOpcode()) continue;
    const uint32_t first = number(operation->getOperand(0));
    return nodes_.binary(op, first, number(operation->getOperand(1)), promisesOf(*operation));
  }
  switch (operation->getOpcode()) {
    case Instruction::Trunc:
    case Instruction::ZExt:
      return nodes_.resize(number(operation->getOperand(0)), width, Op::ZExt,
                           promisesOf(*operation));
    case Instruction::SExt:
      return nodes_.resize(number(operation->getOperand(0)), width, Op::SExt);
    case Instruction::PtrToInt: {
      const std::optional<uint32_t> bits = pointerNumber(operation->getOperand(0), kAlignmentBits);
      return bits ? std::optional(nodes_.resize(*bits, width, Op::ZExt)) : std::nullopt;
    }
    case Instruction::ICmp:
      return comparison(cast<ICmpInst>(value)->getCmpPredicate(), operation->getOperand(0),
                        operation->getOperand(1));
    default:
      return merge(value, Facet::Number);
  }
}

uint32_t ProofTranslator::comparison(CmpPredicate predicate, Value* left, Value* right) {
  uint32_t a = number(left);
  uint32_t b = number(right);
  if (ICmpInst::isGT(predicate) || ICmpInst::isLE(predicate)) std::swap(a, b);
  uint32_t result = 0;
  if (ICmpInst::isEquality(predicate)) {
    result = nodes_.binary(Op::Equal, a, b);
  } else if (predicate.hasSameSign()) {
    result = nodes_.binary(Op::ULess, a, b, proof::kOperandsAgree);
  } else {
    result = nodes_.binary(ICmpInst::isSigned(predicate) ? Op::SLess : Op::ULess, a, b);
  }
  const bool isNegated =
      predicate == ICmpInst::ICMP_NE || ICmpInst::isNonStrictPredicate(predicate);
  return isNegated ? nodes_.negation(result) : result;
}

uint32_t ProofTranslator::laneIndex() {
  return nodes_.index(nodes_.constant(32, kWarpSize), kLaneIndex);
}

// The one-line PTX with which CUB and libcu++ read the lane and take digits out of keys.
std::optional<uint32_t> ProofTranslator::assemblyResult(CallInst& call) {
  const auto* assembly = cast<InlineAsm>(call.getCalledOperand());
  const auto isWord = [](const Value* value) { return value->getType()->isIntegerTy(32); };
  if (!isWord(&call) || !all_of(call.args(), isWord)) return std::nullopt;
  std::string text(assembly->getAsmString());
  std::erase(text, ' ');
  const auto is = [&](StringRef instruction, unsigned arguments) {
    return text == instruction && call.arg_size() == arguments;
  };
  // In 64 bits, shifts by 32 and more act as they do in PTX.
  const auto argument = [&](unsigned position) {
    return nodes_.resize(number(call.getArgOperand(position)), 64, Op::ZExt);
  };
  const auto ones = [&](unsigned position) {
    const uint32_t one = nodes_.constant(64, 1);
    return nodes_.binary(Op::Sub, nodes_.binary(Op::Shl, one, argument(position)), one);
  };
  const auto shifted = [&](Op op, uint32_t value, unsigned position) {
    return nodes_.resize(nodes_.binary(op, value, argument(position)), 32, Op::Trunc);
  };
  if (is("mov.u32$0,%laneid;", 0)) return laneIndex();
  if (is("shl.b32$0,$1,$2;", 2)) return shifted(Op::Shl, argument(0), 1);
  if (is("shr.b32$0,$1,$2;", 2)) return shifted(Op::LShr, argument(0), 1);
  if (is("bmsk.clamp.b32$0,$1,$2;", 2)) return shifted(Op::Shl, ones(1), 0);
  if (!is("bfe.u32$0,$1,$2,$3;", 3)) return std::nullopt;
  const uint32_t field = shifted(Op::LShr, argument(0), 1);
  return nodes_.binary(Op::And, field, nodes_.resize(ones(2), 32, Op::Trunc));
}

std::optional<uint32_t> ProofTranslator::callResult(CallInst& call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  for (unsigned axis = 0; axis < kSizeRegisters.size(); ++axis) {
    if (id == kSizeRegisters[axis]) return nodes_.shape(axis);
    if (id == kIndexRegisters[axis]) return nodes_.index(nodes_.shape(axis), axis);
  }
  if (call.isInlineAsm()) return assemblyResult(call);

  const unsigned width = widthOf(&call, Facet::Number);
  const auto argument = [&](unsigned position) { return number(call.getArgOperand(position)); };
  const auto combine = [&](Op op) {
    const uint32_t first = argument(0);
    return nodes_.binary(op, first, argument(1));
  };
  // The product of the arguments' lowest `bits` bits, `productWidth` wide.
  const auto product = [&](unsigned bits, Op extension, unsigned productWidth) {
    const auto factor = [&](unsigned position) {
      return nodes_.resize(nodes_.resize(argument(position), bits, extension), productWidth,
                           extension);
    };
    const uint32_t first = factor(0);
    return nodes_.binary(Op::Mul, first, factor(1));
  };
  switch (id) {
    case Intrinsic::nvvm_read_ptx_sreg_warpsize:
      return nodes_.constant(width, kWarpSize);
    case Intrinsic::nvvm_read_ptx_sreg_laneid:
      return laneIndex();
    case Intrinsic::umin:
      return combine(Op::UMin);
    case Intrinsic::umax:
      return combine(Op::UMax);
    case Intrinsic::smin:
      return combine(Op::SMin);
    case Intrinsic::smax:
      return combine(Op::SMax);
    case Intrinsic::usub_sat: {
      const uint32_t larger = combine(Op::UMax);
      return nodes_.binary(Op::Sub, larger, argument(1));
    }
    case Intrinsic::abs: {
      const uint32_t source = argument(0);
      const uint32_t zero = nodes_.constant(width, 0);
      return nodes_.binary(Op::SMax, source,
                           nodes_.binary(Op::Sub, zero, source, proof::kNoSignedWrap));
    }
    case Intrinsic::nvvm_mul24_i:
      return product(24, Op::SExt, 32);
    case Intrinsic::nvvm_mul24_ui:
      return product(24, Op::ZExt, 32);
    case Intrinsic::nvvm_mulhi_i:
    case Intrinsic::nvvm_mulhi_ui: {
      const uint32_t full = product(32, id == Intrinsic::nvvm_mulhi_i ? Op::SExt : Op::ZExt, 64);
      return nodes_.resize(nodes_.binary(Op::AShr, full, nodes_.constant(64, 32)), 32, Op::Trunc);
    }
    default:
      return std::nullopt;
  }
}

// Where among the kernel's parameters a value comes from.
std::optional<proof::Input> ProofTranslator::inputOf(Value* value) {
  if (!isKernel(function_)) return std::nullopt;
  if (auto* cast = dyn_cast<IntToPtrInst>(value)) return inputOf(cast->getOperand(0));
  const uint64_t sizeBytes = layout_.getTypeStoreSize(value->getType());
  const auto at = [&](const Argument& parameter, uint64_t offsetBytes) {
    return proof::Input{.sizeBytes = static_cast<uint8_t>(sizeBytes),
                        .param = parameter.getArgNo(),
                        .offsetBytes = static_cast<uint32_t>(offsetBytes)};
  };
  if (auto* parameter = dyn_cast<Argument>(value)) {
    return parameter->hasByValAttr() ? std::nullopt : std::optional(at(*parameter, 0));
  }
  auto* load = dyn_cast<LoadInst>(value);
  if (load == nullptr) return std::nullopt;
  APInt offset(layout_.getIndexTypeSizeInBits(load->getPointerOperandType()), 0);
  auto* parameter = dyn_cast<Argument>(load->getPointerOperand()->stripAndAccumulateConstantOffsets(
      layout_, offset, /*AllowNonInbounds=*/true));
  if (parameter == nullptr || !parameter->hasByValAttr()) return std::nullopt;
  const uint64_t limit = layout_.getTypeAllocSize(parameter->getParamByValType());
  if (offset.uge(limit) || offset.getZExtValue() + sizeBytes > limit) return std::nullopt;
  const auto [isConstant, isNew] = isConstant_.try_emplace(parameter);
  if (isNew) isConstant->second = isConstantParameter(*parameter);
  return isConstant->second ? std::optional(at(*parameter, offset.getZExtValue())) : std::nullopt;
}

}  // namespace cudamem::pass
