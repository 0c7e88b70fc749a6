#include "lift/integers.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "analysis/ptx_instructions.h"
#include "ir/address_spaces.h"
#include "ir/narrowing.h"
#include "ptx/instructions.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

struct Width {
  unsigned bits = 0;  // Zero for any other type.
  bool isSigned = false;
};

Width widthOf(StringRef name) {
  if (name == "pred") return {1, false};
  const bool isOne = !name.empty() && StringRef("bus").contains(name.front()) &&
                     !name.starts_with("bf") && !name.ends_with("x2");
  const unsigned bits = isOne ? ptx::bitsOfType(name) : 0;
  return {bits >= 8 && bits <= 64 ? bits : 0, name.starts_with("s")};
}

class Lifter {
 public:
  Lifter(Frame& frame, const ptx::Statement& instruction)
      : frame_(frame),
        ir_(frame.builder()),
        instruction_(instruction),
        type_(widthOf(instruction.opcode.back())) {
    // These only move bits.
    if ((is("mov") || is("selp")) && is_contained({"f32", "f64"}, instruction.opcode.back())) {
      type_ = {ptx::bitsOfType(instruction.opcode.back()), false};
    }
  }

  bool lift() {
    const ArrayRef<std::string> operands = instruction_.operands;
    if (type_.bits == 0 || operands.size() < 2 ||
        !all_of(operands.drop_front(),
                [&](StringRef operand) { return frame_.canRead(operand, type_.bits); })) {
      return false;
    }
    if (is("setp")) return liftComparison();
    if (is("mov") && operands[0].starts_with("{")) return liftHalves();
    if (!frame_.findRegister(operands[0])) return false;
    if (is("cvt")) return liftConversion();
    Value* result = is("cvta") ? convertAddress() : compute();
    if (result != nullptr) frame_.write(operands[0], result, type_.isSigned);
    return result != nullptr;
  }

 private:
  [[nodiscard]] bool is(StringRef name) const { return instruction_.is(name); }

  // Whether this is all that stands before its type, and it has so many sources.
  [[nodiscard]] bool is(StringRef form, size_t sources) const {
    return instruction_.operands.size() == sources + 1 &&
           equal(split(form, '.'), drop_end(instruction_.opcode));
  }

  Value* source(size_t index, unsigned bits = 0) {
    return frame_.read(instruction_.operands[index], bits != 0 ? bits : type_.bits);
  }

  Value* wideProduct() {
    Type* wide = ir_.getIntNTy(2 * type_.bits);
    Value* first = ir_.CreateIntCast(source(1), wide, type_.isSigned);
    return ir_.CreateMul(first, ir_.CreateIntCast(source(2), wide, type_.isSigned));
  }

  Value* binary(Instruction::BinaryOps opcode) {
    Value* first = source(1);
    return ir_.CreateBinOp(opcode, first, source(2));
  }

  Value* binary(Intrinsic::ID ifSigned, Intrinsic::ID ifUnsigned) {
    Value* first = source(1);
    return ir_.CreateIntrinsic(first->getType(), type_.isSigned ? ifSigned : ifUnsigned,
                               {first, source(2)});
  }

  Value* shift(Instruction::BinaryOps opcode) {
    Value* value = source(1);
    Value* amount = source(2, 32);
    Value* isSmall = ir_.CreateICmpULT(amount, ir_.getInt32(type_.bits));
    const auto choose = [&](Value* small, Value* large) {
      if (const auto* known = dyn_cast<ConstantInt>(isSmall)) return known->isOne() ? small : large;
      return ir_.CreateSelect(isSmall, small, large);
    };
    const auto by = [&](Value* bits) {
      return ir_.CreateBinOp(opcode, value, ir_.CreateZExtOrTrunc(bits, value->getType()));
    };
    if (opcode == Instruction::AShr) return by(choose(amount, ir_.getInt32(type_.bits - 1)));
    return choose(by(amount), Constant::getNullValue(value->getType()));
  }

  // The bits of bfe or bfi, if they are constants and lie within the word.
  [[nodiscard]] std::optional<std::pair<unsigned, unsigned>> field(size_t first) const {
    const auto start =
        static_cast<uint64_t>(ptx::integerLiteral(instruction_.operands[first]).value_or(-1));
    const auto length =
        static_cast<uint64_t>(ptx::integerLiteral(instruction_.operands[first + 1]).value_or(0));
    if (start >= type_.bits || length == 0 || length > type_.bits - start) return std::nullopt;
    return std::pair(start, length);
  }

  Value* extractField() {
    const auto bits = field(2);
    if (!bits) return nullptr;
    const auto [start, length] = *bits;
    if (type_.isSigned)
      return ir_.CreateAShr(ir_.CreateShl(source(1), type_.bits - start - length),
                            type_.bits - length);
    return ir_.CreateAnd(ir_.CreateLShr(source(1), start),
                         APInt::getLowBitsSet(type_.bits, length));
  }

  Value* insertField() {
    const auto bits = field(3);
    if (!bits) return nullptr;
    const auto [start, length] = *bits;
    const APInt mask = APInt::getBitsSet(type_.bits, start, start + length);
    Value* inserted = ir_.CreateShl(source(1), start);
    if (start + length < type_.bits) inserted = ir_.CreateAnd(inserted, mask);
    return ir_.CreateOr(inserted, ir_.CreateAnd(source(2), ~mask));
  }

  Value* multiply() {
    const bool isWord = type_.bits == 32;
    if (is("mul.lo", 2)) return binary(Instruction::Mul);
    if (is("mul.hi", 2) && isWord) return binary(Intrinsic::nvvm_mulhi_i, Intrinsic::nvvm_mulhi_ui);
    if (is("mul24.lo", 2) && isWord)
      return binary(Intrinsic::nvvm_mul24_i, Intrinsic::nvvm_mul24_ui);
    if (is("mul.wide", 2) && type_.bits <= 32) return wideProduct();
    Value* product = nullptr;
    if (is("mad.lo", 3)) product = binary(Instruction::Mul);
    if (is("mad.wide", 3) && type_.bits <= 32) product = wideProduct();
    if (is("mad24.lo", 3) && isWord)
      product = binary(Intrinsic::nvvm_mul24_i, Intrinsic::nvvm_mul24_ui);
    return product != nullptr
               ? ir_.CreateAdd(product, source(3, product->getType()->getIntegerBitWidth()))
               : nullptr;
  }

  Value* compute() {
    const bool isSigned = type_.isSigned;
    if (is("mov", 1)) return source(1);
    if (is("add", 2)) return binary(Instruction::Add);
    if (is("sub", 2)) return binary(Instruction::Sub);
    if (is("and", 2)) return binary(Instruction::And);
    if (is("or", 2)) return binary(Instruction::Or);
    if (is("xor", 2)) return binary(Instruction::Xor);
    if (is("shl", 2)) return shift(Instruction::Shl);
    if (is("shr", 2)) return shift(isSigned ? Instruction::AShr : Instruction::LShr);
    if (is("div", 2)) return binary(isSigned ? Instruction::SDiv : Instruction::UDiv);
    if (is("rem", 2)) return binary(isSigned ? Instruction::SRem : Instruction::URem);
    if (is("min", 2)) return binary(Intrinsic::smin, Intrinsic::umin);
    if (is("max", 2)) return binary(Intrinsic::smax, Intrinsic::umax);
    if (is("not", 1)) return ir_.CreateNot(source(1));
    if (is("neg", 1)) return ir_.CreateNeg(source(1));
    if (is("abs", 1)) return ir_.CreateBinaryIntrinsic(Intrinsic::abs, source(1), ir_.getFalse());
    if (is("bfe", 3)) return extractField();
    if (is("bfi", 4)) return insertField();
    if (!is("selp", 3)) return multiply();
    if (type_.bits == 64 && instruction_.operands[3] == "cudamem_narrow") return narrow();
    Value* condition = source(3, 1);
    Value* first = source(1);
    return ir_.CreateSelect(condition, first, source(2));
  }

  // As <cudamem.h> writes it.
  Value* narrow() {
    Value* pointer = ir_.Insert(new IntToPtrInst(source(1), ir_.getPtrTy()));
    return frame_.vouchFor(ir_.CreatePtrToInt(
        emitNarrowing(ir_, {pointer, source(2), std::nullopt}), ir_.getInt64Ty()));
  }

  Value* convertAddress() {
    const SmallVector<StringRef, 2> spaces = ptx::spacesOf(instruction_);
    if (spaces.size() != 1 || spaces[0] == "shared::cluster" || type_.bits != 64) return nullptr;
    Value* address = source(1);
    if (!spaces[0].starts_with("shared")) return frame_.vouchFor(address);
    const bool isToShared = instruction_.has("to");
    Value* from =
        ir_.CreateIntToPtr(address, ir_.getPtrTy(isToShared ? kGenericSpace : kSharedSpace));
    address = ir_.CreatePtrToInt(
        ir_.CreateAddrSpaceCast(from, ir_.getPtrTy(isToShared ? kSharedSpace : kGenericSpace)),
        address->getType());
    return isToShared ? address : frame_.vouchFor(address);
  }

  bool liftConversion() {
    const Width to = instruction_.opcode.size() == 3 ? widthOf(instruction_.opcode[1]) : Width{};
    if (to.bits == 0) return false;
    frame_.write(instruction_.operands[0],
                 ir_.CreateIntCast(source(1), ir_.getIntNTy(to.bits), type_.isSigned), to.isSigned);
    return true;
  }

  // A struct of two integers comes as one parameter.
  bool liftHalves() {
    const SmallVector<StringRef, 4> halves = ptx::elementsOf(instruction_.operands[0]);
    if (halves.size() != 2 || type_.bits != 64) return false;
    Value* whole = source(1);
    frame_.write(halves[0], ir_.CreateTrunc(whole, ir_.getInt32Ty()));
    frame_.write(halves[1], ir_.CreateTrunc(ir_.CreateLShr(whole, 32), ir_.getInt32Ty()));
    return true;
  }

  bool liftComparison() {
    if (instruction_.opcode.size() != 3 || instruction_.operands.size() != 3) return false;
    const std::optional<CmpInst::Predicate> predicate = comparisonOf(instruction_);
    if (!predicate) return false;
    Value* first = source(1);
    Value* result = ir_.CreateICmp(*predicate, first, source(2));
    for (const auto [index, name] : enumerate(ptx::elementsOf(instruction_.operands[0]))) {
      frame_.write(name, index == 0 ? result : ir_.CreateNot(result));
    }
    return true;
  }

  Frame& frame_;
  IRBuilder<>& ir_;
  const ptx::Statement& instruction_;
  Width type_;
};

}  // namespace

bool liftInteger(Frame& frame, const ptx::Statement& instruction) {
  return Lifter(frame, instruction).lift();
}

}  // namespace cudamem::pass
