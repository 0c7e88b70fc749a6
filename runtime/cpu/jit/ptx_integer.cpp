// Integer arithmetic and logic, plain and on the packed parts of a word.
#include "cpu/jit/ptx_operation.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

Value* extreme(Emitter& ir, bool isMinimum, bool isSigned, Value* a, Value* b) {
  const auto lower = isSigned ? Intrinsic::smin : Intrinsic::umin;
  const auto higher = isSigned ? Intrinsic::smax : Intrinsic::umax;
  return ir.CreateBinaryIntrinsic(isMinimum ? lower : higher, a, b);
}

Value* distance(Emitter& ir, bool isSigned, Value* a, Value* b) {
  return ir.CreateSub(extreme(ir, false, isSigned, a, b), extreme(ir, true, isSigned, a, b));
}

// add, sub and the sum in mad, with the carry flag as addc, subc, madc and .cc use it.
Value* emitSum(PtxOperation& op, Value* a, Value* b) {
  Emitter& ir = op.ir;
  const bool subtracts = op.opcode().starts_with("sub");
  if (op.has("sat")) {
    return ir.CreateBinaryIntrinsic(subtracts ? Intrinsic::ssub_sat : Intrinsic::sadd_sat, a, b);
  }
  const auto opcode = subtracts ? Instruction::Sub : Instruction::Add;
  const bool takesCarry = op.opcode().ends_with("c");
  if (!takesCarry && !op.has("cc")) return ir.CreateBinOp(opcode, a, b);

  const unsigned bits = a->getType()->getIntegerBitWidth();
  Type* wide = ir.getIntNTy(2 * bits);
  Value* sum = ir.CreateBinOp(opcode, ir.CreateZExt(a, wide), ir.CreateZExt(b, wide));
  if (takesCarry) {
    sum =
        ir.CreateBinOp(opcode, sum, ir.CreateZExt(ir.CreateLoad(ir.getInt1Ty(), op.carry()), wide));
  }
  if (op.has("cc")) ir.CreateStore(ir.CreateIsNotNull(ir.CreateLShr(sum, bits)), op.carry());
  return ir.CreateTrunc(sum, a->getType());
}

Value* emitProduct(PtxOperation& op) {
  Emitter& ir = op.ir;
  const PtxType type = op.type();
  const bool isShort = op.opcode().ends_with("24");
  const auto factor = [&](size_t index) {
    Value* value = isShort ? ir.CreateTrunc(op.source(index), ir.getIntNTy(24)) : op.source(index);
    return ir.CreateIntCast(value, ir.getIntNTy(2 * type.bits), type.isSigned());
  };
  Value* product = ir.CreateMul(factor(0), factor(1));
  if (op.has("hi")) product = ir.CreateLShr(product, isShort ? 16 : type.bits);
  const PtxType result{type.kind, op.has("wide") ? 2 * type.bits : type.bits};
  product = ir.CreateTrunc(product, result.in(ir));
  return op.opcode().starts_with("mad") ? emitSum(op, product, op.source(2, result)) : product;
}

Value* emitLookUpLogic(PtxOperation& op) {
  Emitter& ir = op.ir;
  const auto* table = dyn_cast<ConstantInt>(op.source(3));
  if (table == nullptr) op.refuse();
  Value* result = ir.getInt32(0);
  for (unsigned row = 0; row < 8; ++row) {
    if (!table->getValue()[row]) continue;
    Value* term = ir.getInt32(~0U);
    for (unsigned input = 0; input < 3; ++input) {
      const bool isSet = (row & 4U >> input) != 0;
      term = ir.CreateAnd(isSet ? op.source(input) : ir.CreateNot(op.source(input)), term);
    }
    result = ir.CreateOr(term, result);
  }
  return result;
}

Value* emitScalar(PtxOperation& op) {
  Emitter& ir = op.ir;
  const bool isSigned = op.type().isSigned();
  const auto isOneOf = [&](std::initializer_list<StringRef> names) {
    return is_contained(names, op.opcode());
  };
  if (isOneOf({"add", "addc", "sub", "subc"})) return emitSum(op, op.source(0), op.source(1));
  if (isOneOf({"mul", "mul24", "mad", "mad24", "madc"})) return emitProduct(op);
  if (isOneOf({"div", "rem"})) {
    const auto quotient = isSigned ? Instruction::SDiv : Instruction::UDiv;
    const auto remainder = isSigned ? Instruction::SRem : Instruction::URem;
    return emitDivision(ir, op.is("div") ? quotient : remainder, op.source(0), op.source(1));
  }
  if (isOneOf({"shl", "shr"})) {
    const auto right = isSigned ? Instruction::AShr : Instruction::LShr;
    Value* amount = ir.minimum(op.source(1, kB32), op.type().bits);
    return emitShift(ir, op.is("shl") ? Instruction::Shl : right, op.source(0),
                     ir.castBits(amount, op.type().in(ir)));
  }
  if (isOneOf({"min", "max"})) {
    Value* result = extreme(ir, op.is("min"), isSigned, op.source(0), op.source(1));
    return op.has("relu") ? extreme(ir, false, true, result, ir.getIntN(op.type().bits, 0))
                          : result;
  }
  if (op.is("sad")) {
    return ir.CreateAdd(distance(ir, isSigned, op.source(0), op.source(1)), op.source(2));
  }
  if (op.is("abs")) return ir.CreateBinaryIntrinsic(Intrinsic::abs, op.source(0), ir.getFalse());
  if (op.is("neg")) return ir.CreateNeg(op.source(0));
  if (op.is("and")) return ir.CreateAnd(op.source(0), op.source(1));
  if (op.is("or")) return ir.CreateOr(op.source(0), op.source(1));
  if (op.is("xor")) return ir.CreateXor(op.source(0), op.source(1));
  if (op.is("not")) return ir.CreateNot(op.source(0));
  if (op.is("cnot")) return ir.CreateZExt(ir.CreateIsNull(op.source(0)), op.type().in(ir));
  return op.is("lop3") ? emitLookUpLogic(op) : nullptr;
}

// One byte or half of a source, extended to 32 bits.
Value* partOf(PtxOperation& op, size_t source, PtxType type, unsigned lane, unsigned bits) {
  return op.ir.CreateIntCast(extractLane(op.ir, op.source(source, kB32), lane, bits),
                             op.ir.getInt32Ty(), type.isSigned());
}

Value* emitDotProduct(PtxOperation& op) {
  const unsigned terms = op.is("dp4a") ? 4 : 2;
  Value* sum = op.source(2, kB32);
  for (unsigned term = 0; term < terms; ++term) {
    Value* a = partOf(op, 0, op.type(0), term, 32 / terms);
    Value* b = partOf(op, 1, op.type(1), term + (op.has("hi") ? 2 : 0), 8);
    sum = op.ir.CreateAdd(sum, op.ir.CreateMul(a, b));
  }
  return sum;
}

Value* emitVideoLane(PtxOperation& op, StringRef name, Value* a, Value* b) {
  Emitter& ir = op.ir;
  if (name == "vadd") return ir.CreateAdd(a, b);
  if (name == "vsub") return ir.CreateSub(a, b);
  if (name == "vabsdiff") return distance(ir, true, a, b);
  if (name == "vmin" || name == "vmax") return extreme(ir, name == "vmin", true, a, b);
  if (name == "vavrg") {
    Value* sum = ir.CreateAdd(a, b);
    return ir.CreateAShr(ir.CreateAdd(sum, ir.CreateZExt(ir.CreateIsNotNeg(sum), a->getType())), 1);
  }
  if (name != "vset" || op.modifiers().empty()) op.refuse();
  const std::string comparison = "setp." + op.modifiers().front().str() + ".s32";
  return ir.CreateZExt(PtxOperation(ir, comparison, {a, b}, 1).emit().front(), a->getType());
}

// add, min and max of s16x2 and u16x2.
Value* emitHalves(PtxOperation& op) {
  Values parts;
  for (unsigned lane = 0; lane < 2; ++lane) {
    const std::string scalar =
        (op.opcode() + (op.has("relu") ? ".relu" : "") + (op.type().isSigned() ? ".s16" : ".u16"))
            .str();
    const auto half = [&](size_t source) {
      return extractLane(op.ir, op.source(source, kB32), lane, 16);
    };
    parts.push_back(PtxOperation(op.ir, scalar, {half(0), half(1)}, 1).emit().front());
  }
  return packLanes(op.ir, parts);
}

// vadd2, vabsdiff4 and their like, without selectors or masks.
Value* emitVideo(PtxOperation& op) {
  Emitter& ir = op.ir;
  const unsigned lanes = op.opcode().back() - '0';
  const unsigned bits = 32 / lanes;
  const ArrayRef<PtxType> types = op.types().take_back(2);
  if (types.size() != 2) op.refuse();
  Values parts;
  Value* sum = op.source(2, kB32);
  for (unsigned lane = 0; lane < lanes; ++lane) {
    Value* part = emitVideoLane(op, op.opcode().drop_back(), partOf(op, 0, types[0], lane, bits),
                                partOf(op, 1, types[1], lane, bits));
    sum = ir.CreateAdd(sum, part);
    const std::string narrow = (Twine("cvt") + (op.has("sat") ? ".sat" : "") +
                                (op.type().isSigned() ? ".s" : ".u") + Twine(bits) + ".s32")
                                   .str();
    parts.push_back(PtxOperation(ir, narrow, {part}, 1).emit().front());
  }
  return op.has("add") ? sum : packLanes(ir, parts);
}

}  // namespace

Value* emitShift(Emitter& ir, Instruction::BinaryOps opcode, Value* value, Value* amount) {
  Type* type = value->getType();
  const unsigned bits = type->getScalarSizeInBits();
  Value* shifted = ir.CreateBinOp(opcode, value, ir.minimum(amount, bits - 1));
  if (opcode == Instruction::AShr) return shifted;
  return ir.CreateSelect(ir.CreateICmpULT(amount, ConstantInt::get(type, bits)), shifted,
                         Constant::getNullValue(type));
}

Value* emitDivision(Emitter& ir, Instruction::BinaryOps opcode, Value* dividend, Value* divisor) {
  Type* type = dividend->getType();
  Value* allOnes = Constant::getAllOnesValue(type);
  dividend = ir.CreateFreeze(dividend);
  divisor = ir.CreateFreeze(divisor);
  Value* isZero = ir.CreateIsNull(divisor);
  Value* wouldTrap = isZero;
  if (opcode == Instruction::SDiv || opcode == Instruction::SRem) {
    Value* lowest = ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
    wouldTrap = ir.CreateOr(
        isZero, ir.CreateAnd(ir.CreateICmpEQ(dividend, lowest), ir.CreateICmpEQ(divisor, allOnes)));
  }
  Value* safe = ir.CreateSelect(wouldTrap, ConstantInt::get(type, 1), divisor);
  return ir.CreateSelect(isZero, allOnes, ir.CreateBinOp(opcode, dividend, safe));
}

std::optional<Values> emitIntegerArithmetic(PtxOperation& op) {
  if (op.types().size() != 1 || op.type().isFloat() || op.type().lanes != 1) return std::nullopt;
  Value* result = emitScalar(op);
  return result != nullptr ? std::optional(Values{result}) : std::nullopt;
}

std::optional<Values> emitPackedIntegers(PtxOperation& op) {
  if (op.is("dp4a") || op.is("dp2a")) return Values{emitDotProduct(op)};
  const StringRef opcode = op.opcode();
  if (op.types().size() == 1 && op.type().lanes == 2 && !op.type().isFloat())
    return Values{emitHalves(op)};
  if (opcode.starts_with("v") && (opcode.ends_with("2") || opcode.ends_with("4"))) {
    return Values{emitVideo(op)};
  }
  return std::nullopt;
}

}  // namespace cudamem::cpu
