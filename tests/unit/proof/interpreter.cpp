#include "interpreter.h"

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <optional>

using namespace llvm;

namespace cudamem::test {
namespace {

constexpr int kMaxBlocksRun = 120;

unsigned widthOf(const Value* value) {
  return value->getType()->isPointerTy() ? 64 : value->getType()->getIntegerBitWidth();
}

class Thread {
 public:
  Thread(const proof::LaunchShape& shape, std::array<uint32_t, 4> place,
         std::span<const int64_t> arguments, std::mt19937_64& random)
      : shape_(shape), place_(place), arguments_(arguments), random_(random) {}

  void run(const Function& kernel, StoreObserver observe) {
    const BasicBlock* previous = nullptr;
    const BasicBlock* block = &kernel.getEntryBlock();
    for (int count = 0; count < kMaxBlocksRun && block != nullptr; ++count) {
      SmallVector<std::pair<const Value*, APInt>> arrived;
      for (const PHINode& phi : block->phis()) {
        arrived.emplace_back(&phi, get(phi.getIncomingValueForBlock(previous)));
      }
      for (const auto& [phi, value] : arrived) values_[phi] = value;
      for (const Instruction& each : make_range(block->getFirstNonPHIIt(), block->end())) {
        if (const auto* store = dyn_cast<StoreInst>(&each)) {
          observe(each, get(store->getPointerOperand()).getZExtValue());
        } else if (!each.getType()->isVoidTy()) {
          const std::optional<APInt> result = compute(each);
          if (!result) return;
          values_[&each] = *result;
        }
      }
      previous = std::exchange(block, successorOf(*block->getTerminator()));
    }
  }

 private:
  bool coin() { return (random_() & 1) != 0; }
  APInt number(const Value* like, uint64_t bits) {
    return APInt(64, bits).zextOrTrunc(widthOf(like));
  }

  APInt get(const Value* value) {
    if (const auto* constant = dyn_cast<ConstantInt>(value)) return constant->getValue();
    if (const auto* argument = dyn_cast<Argument>(value)) {
      return number(value, arguments_[argument->getArgNo()]);
    }
    if (isa<GlobalVariable>(value)) return number(value, kVariableAddress);
    if (const auto* element = dyn_cast<GEPOperator>(value); element && isa<Constant>(value)) {
      return addressOf(*element);
    }
    if (const auto* cast = dyn_cast<ConstantExpr>(value)) return get(cast->getOperand(0));
    return isa<Constant>(value) ? number(value, 0) : values_.at(value);
  }

  APInt addressOf(const GEPOperator& element) {
    APInt address = get(element.getPointerOperand());
    for (auto step = gep_type_begin(element); step != gep_type_end(element); ++step) {
      address += get(step.getOperand()).sextOrTrunc(64) * step.getSequentialElementStride(kLayout);
    }
    return address;
  }

  const BasicBlock* successorOf(const Instruction& end) {
    if (const auto* branch = dyn_cast<BranchInst>(&end)) {
      return end.getSuccessor(branch->isConditional() && get(branch->getCondition()).isZero() ? 1
                                                                                              : 0);
    }
    const auto* choice = dyn_cast<SwitchInst>(&end);
    if (choice == nullptr) return nullptr;
    return choice->findCaseValue(ConstantInt::get(end.getContext(), get(choice->getCondition())))
        ->getCaseSuccessor();
  }

  std::optional<APInt> compute(const Instruction& instruction) {
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) return intrinsic(*call);
    if (const auto* element = dyn_cast<GEPOperator>(&instruction)) return addressOf(*element);
    if (isa<LoadInst>(instruction))
      return number(&instruction, coin() ? random_() % 20 : random_());
    const APInt a = get(instruction.getOperand(0));
    if (isa<BinaryOperator>(instruction))
      return binary(instruction, a, get(instruction.getOperand(1)));
    if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
      const bool flips = compare->hasSameSign() && compare->isRelational() && exploitsPromises_;
      return APInt(1, ICmpInst::compare(a, get(compare->getOperand(1)),
                                        flips ? compare->getFlippedSignednessPredicate()
                                              : compare->getPredicate()));
    }
    if (isa<SelectInst>(instruction)) return get(instruction.getOperand(a.isZero() ? 2 : 1));
    if (!isa<CastInst, FreezeInst>(instruction)) return std::nullopt;
    const bool keepsSign =
        isa<SExtInst>(instruction) ||
        (isa<ZExtInst>(instruction) && instruction.hasNonNeg() && exploitsPromises_);
    return keepsSign ? a.sext(widthOf(&instruction)) : a.zextOrTrunc(widthOf(&instruction));
  }

  std::optional<APInt> binary(const Instruction& instruction, const APInt& a, const APInt& b) {
    using Checked = APInt (APInt::*)(const APInt&, bool&) const;
    const auto wrapping = [&](Checked asSigned, Checked asUnsigned) {
      bool signedWrap = false;
      bool unsignedWrap = false;
      APInt result = (a.*asSigned)(b, signedWrap);
      result = (a.*asUnsigned)(b, unsignedWrap);
      const bool isBroken = (signedWrap && instruction.hasNoSignedWrap()) ||
                            (unsignedWrap && instruction.hasNoUnsignedWrap());
      if (isBroken && exploitsPromises_) result.flipBit(result.getBitWidth() - 1);
      return result;
    };
    if (instruction.isIntDivRem() && (b.isZero() || (a.isMinSignedValue() && b.isAllOnes()))) {
      return std::nullopt;
    }
    if (instruction.isShift() && b.uge(a.getBitWidth())) return a * 77 + b;
    switch (instruction.getOpcode()) {
      case Instruction::Add:
        return wrapping(&APInt::sadd_ov, &APInt::uadd_ov);
      case Instruction::Sub:
        return wrapping(&APInt::ssub_ov, &APInt::usub_ov);
      case Instruction::Mul:
        return wrapping(&APInt::smul_ov, &APInt::umul_ov);
      case Instruction::Shl:
        return a.shl(b);
      case Instruction::LShr:
        return a.lshr(b);
      case Instruction::AShr:
        return a.ashr(b);
      case Instruction::UDiv:
        return a.udiv(b);
      case Instruction::SDiv:
        return a.sdiv(b);
      case Instruction::URem:
        return a.urem(b);
      case Instruction::SRem:
        return a.srem(b);
      case Instruction::And:
        return a & b;
      case Instruction::Or:
        return cast<PossiblyDisjointInst>(instruction).isDisjoint() && a.getBitWidth() > 1 &&
                       exploitsPromises_
                   ? a + b
                   : a | b;
      default:
        return a ^ b;
    }
  }

  std::optional<APInt> intrinsic(const IntrinsicInst& call) {
    const std::pair<Intrinsic::ID, uint32_t> registers[] = {
        {Intrinsic::nvvm_read_ptx_sreg_tid_x, place_[0]},
        {Intrinsic::nvvm_read_ptx_sreg_tid_y, place_[1]},
        {Intrinsic::nvvm_read_ptx_sreg_ctaid_x, place_[2]},
        {Intrinsic::nvvm_read_ptx_sreg_ctaid_y, place_[3]},
        {Intrinsic::nvvm_read_ptx_sreg_ntid_x, shape_.block[0]},
        {Intrinsic::nvvm_read_ptx_sreg_ntid_y, shape_.block[1]},
        {Intrinsic::nvvm_read_ptx_sreg_nctaid_x, shape_.grid[0]}};
    for (const auto& [id, value] : registers) {
      if (id == call.getIntrinsicID()) return APInt(32, value);
    }
    const APInt a = get(call.getArgOperand(0));
    if (const auto* extremum = dyn_cast<MinMaxIntrinsic>(&call)) {
      const APInt b = get(extremum->getRHS());
      return ICmpInst::compare(a, b, extremum->getPredicate()) ? a : b;
    }
    if (call.getIntrinsicID() == Intrinsic::usub_sat) return a.usub_sat(get(call.getArgOperand(1)));
    return call.getIntrinsicID() == Intrinsic::abs ? std::optional(a.abs()) : std::nullopt;
  }

  static inline const DataLayout kLayout;
  const proof::LaunchShape& shape_;
  std::array<uint32_t, 4> place_;  // threadIdx.x and .y, blockIdx.x and .y.
  std::span<const int64_t> arguments_;
  std::mt19937_64& random_;
  bool exploitsPromises_ = coin();
  DenseMap<const Value*, APInt> values_;
};

}  // namespace

void interpret(const Function& kernel, const proof::LaunchShape& shape,
               std::span<const int64_t> arguments, std::mt19937_64& random, StoreObserver observe) {
  const std::array sizes{shape.block[0], shape.block[1], shape.grid[0], shape.grid[1]};
  for (uint32_t thread = 0; thread < sizes[0] * sizes[1] * sizes[2] * sizes[3]; ++thread) {
    std::array<uint32_t, 4> place{};
    uint32_t rest = thread;
    for (size_t axis = 0; axis < place.size(); rest /= sizes[axis++])
      place[axis] = rest % sizes[axis];
    Thread(shape, place, arguments, random).run(kernel, observe);
  }
}

}  // namespace cudamem::test
