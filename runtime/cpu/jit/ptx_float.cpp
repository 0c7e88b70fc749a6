// Floating-point arithmetic and conversions. Approximate instructions are computed exactly.
#include <llvm/ADT/StringSwitch.h>

#include "cpu/jit/ptx_operation.h"
#include "cpu/jit/soft_float.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

using Kind = PtxType::Kind;

constexpr uint16_t kNan16 = 0x7fff;

NumberFormat formatOf(PtxType type) {
  if (!type.isFloat()) return type.isSigned() ? NumberFormat::Signed : NumberFormat::Unsigned;
  if (type.kind == Kind::BFloat) return NumberFormat::BFloat;
  if (type.bits == 16) return NumberFormat::Half;
  return type.bits == 32 ? NumberFormat::Single : NumberFormat::Double;
}

Rounding roundingOf(const PtxOperation& op) {
  if (op.has("rna") || op.has("rs") || op.has("satfinite") || op.has("oob")) op.refuse();
  if (op.has("rz")) return Rounding::Zero;
  if (op.has("rm")) return Rounding::Down;
  return op.has("rp") ? Rounding::Up : Rounding::Nearest;
}

Value* constantLike(Value* value, double number) {
  return ConstantFP::get(value->getType(), number);
}

Value* emitRounded(PtxOperation& op, Arithmetic operation, PtxType type, Values operands) {
  Emitter& ir = op.ir;
  for (Value*& operand : operands) operand = narrowFloat(ir, operand, type);
  operands.resize(3, ir.getInt64(0));
  return widenFloat(ir,
                    ir.call(roundedArithmetic, operation, formatOf(type), roundingOf(op),
                            operands[0], operands[1], operands[2]),
                    type);
}

Value* emitRoundable(PtxOperation& op, Arithmetic operation, PtxType type, const Values& in) {
  Emitter& ir = op.ir;
  const bool isDirected = roundingOf(op) != Rounding::Nearest;
  if (type.bits == 16 ? operation == Arithmetic::MultiplyAdd : isDirected) {
    return emitRounded(op, operation, type, in);
  }
  switch (operation) {
    case Arithmetic::Add:
      return ir.CreateFAdd(in[0], in[1]);
    case Arithmetic::Subtract:
      return ir.CreateFSub(in[0], in[1]);
    case Arithmetic::Multiply:
      return ir.CreateFMul(in[0], in[1]);
    case Arithmetic::Divide:
      return ir.CreateFDiv(in[0], in[1]);
    case Arithmetic::SquareRoot:
      return ir.CreateUnaryIntrinsic(Intrinsic::sqrt, in[0]);
    case Arithmetic::MultiplyAdd:
      return ir.CreateIntrinsic(Intrinsic::fma, {in[0]->getType()}, in);
  }
  op.refuse();
}

// Null if the opcode is none of these.
Value* emitLane(PtxOperation& op, PtxType type, unsigned lane) {
  Emitter& ir = op.ir;
  const auto in = [&](size_t index) {
    Value* bits = extractLane(ir, op.source(index), lane, type.bits);
    return flushDenormal(op, widenFloat(ir, bits, type), type);
  };
  const auto rounded = [&](Arithmetic operation, const Values& operands) {
    return emitRoundable(op, operation, type, operands);
  };
  if (op.is("add")) return rounded(Arithmetic::Add, {in(0), in(1)});
  if (op.is("sub")) return rounded(Arithmetic::Subtract, {in(0), in(1)});
  if (op.is("mul")) return rounded(Arithmetic::Multiply, {in(0), in(1)});
  if (op.is("div")) return rounded(Arithmetic::Divide, {in(0), in(1)});
  if (op.is("fma") || op.is("mad")) return rounded(Arithmetic::MultiplyAdd, {in(0), in(1), in(2)});
  if (op.is("sqrt")) return rounded(Arithmetic::SquareRoot, {in(0)});
  if (op.is("rcp") || op.is("rsqrt")) {
    Value* divisor = op.is("rcp") ? in(0) : rounded(Arithmetic::SquareRoot, {in(0)});
    return rounded(Arithmetic::Divide, {constantLike(divisor, 1), divisor});
  }
  if (op.is("neg")) return ir.CreateFNeg(in(0));
  if (op.is("copysign")) return ir.CreateCopySign(in(1), in(0));
  if (op.is("min") || op.is("max")) {
    if (op.has("abs") || op.sourceCount() != 2) op.refuse();
    const auto keepingNan = op.is("min") ? Intrinsic::minimum : Intrinsic::maximum;
    const auto droppingNan = op.is("min") ? Intrinsic::minimumnum : Intrinsic::maximumnum;
    return ir.CreateBinaryIntrinsic(op.has("NaN") ? keepingNan : droppingNan, in(0), in(1));
  }
  const auto function = StringSwitch<Intrinsic::ID>(op.opcode())
                            .Case("abs", Intrinsic::fabs)
                            .Case("ex2", Intrinsic::exp2)
                            .Case("lg2", Intrinsic::log2)
                            .Case("sin", Intrinsic::sin)
                            .Case("cos", Intrinsic::cos)
                            .Case("tanh", Intrinsic::tanh)
                            .Default(Intrinsic::not_intrinsic);
  return function != Intrinsic::not_intrinsic ? ir.CreateUnaryIntrinsic(function, in(0)) : nullptr;
}

Value* roundToInteger(PtxOperation& op, Value* value) {
  for (const auto& [modifier, function] :
       {std::pair("rni", Intrinsic::roundeven), std::pair("rzi", Intrinsic::trunc),
        std::pair("rmi", Intrinsic::floor), std::pair("rpi", Intrinsic::ceil)}) {
    if (op.has(modifier)) return op.ir.CreateUnaryIntrinsic(function, value);
  }
  return value;
}

Value* convertInteger(PtxOperation& op, Value* value, PtxType to, PtxType from) {
  Emitter& ir = op.ir;
  if (op.has("sat")) {
    constexpr unsigned kWideBits = 128;
    const APInt lowest =
        to.isSigned() ? APInt::getSignedMinValue(to.bits).sext(kWideBits) : APInt(kWideBits, 0);
    const APInt highest = APInt::getLowBitsSet(kWideBits, to.bits - (to.isSigned() ? 1 : 0));
    value = ir.CreateIntCast(value, ir.getIntNTy(kWideBits), from.isSigned());
    value = ir.CreateBinaryIntrinsic(Intrinsic::smax, value, ir.getInt(lowest));
    value = ir.CreateBinaryIntrinsic(Intrinsic::smin, value, ir.getInt(highest));
  }
  return ir.CreateIntCast(value, to.in(ir), from.isSigned());
}

// A NaN gives zero if both types have at most 32 bits, and else the top bit alone.
Value* convertToInteger(Emitter& ir, Value* value, PtxType to, PtxType from) {
  Value* result = ir.CreateIntrinsic(to.isSigned() ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                                     {to.in(ir), value->getType()}, {value});
  if (to.bits < 64 && from.bits < 64) return result;
  return ir.CreateSelect(ir.CreateFCmpUNO(value, value), ir.getInt(APInt::getSignMask(to.bits)),
                         result);
}

// Gives a float or a double that narrowFloat turns into the right result.
Value* convertToFloat(PtxOperation& op, Value* value, PtxType to, PtxType from) {
  Emitter& ir = op.ir;
  Type* wide = to.bits == 64 ? ir.getDoubleTy() : ir.getFloatTy();
  const bool fitsFloat = from.bits <= (from.isFloat() ? 32 : 16);
  const bool isExact = from.isFloat() && from.bits < to.bits;
  if (isExact || (roundingOf(op) == Rounding::Nearest && (to.bits > 16 || fitsFloat))) {
    if (from.isFloat()) return ir.CreateFPCast(value, wide);
    return from.isSigned() ? ir.CreateSIToFP(value, wide) : ir.CreateUIToFP(value, wide);
  }
  value = from.isFloat() ? ir.CreateFPCast(value, ir.getDoubleTy())
                         : ir.CreateIntCast(value, ir.getInt64Ty(), from.isSigned());
  return widenFloat(
      ir,
      ir.call(roundedConversion, from.isFloat() ? NumberFormat::Double : formatOf(from),
              formatOf(to), roundingOf(op), value),
      to);
}

Value* convertLane(PtxOperation& op, Value* value, PtxType to, PtxType from) {
  if (!to.isFloat() && !from.isFloat()) return convertInteger(op, value, to, from);
  if (from.isFloat()) {
    value = widenFloat(op.ir, value, from);
    value = roundToInteger(op, from.bits == 32 ? flushDenormal(op, value, from) : value);
  }
  if (!to.isFloat()) return convertToInteger(op.ir, value, to, from);
  value = convertToFloat(op, value, to, from);
  if (to.bits == 32) value = flushDenormal(op, value, to);
  return narrowFloat(op.ir, clampResult(op, value), to);
}

}  // namespace

Value* widenFloat(Emitter& ir, Value* value, PtxType type) {
  if (type.bits != 16) return ir.castBits(value, type.lane().in(ir));
  if (type.kind == Kind::Float) {
    return ir.CreateFPExt(ir.castBits(value, ir.getHalfTy()), ir.getFloatTy());
  }
  return ir.CreateBitCast(ir.CreateShl(ir.castBits(value, ir.getInt32Ty()), 16), ir.getFloatTy());
}

Value* narrowFloat(Emitter& ir, Value* value, PtxType type) {
  if (type.bits != 16) return value;
  Value* bits = nullptr;
  if (type.kind == Kind::Float) {
    bits = ir.CreateFPTrunc(value, ir.getHalfTy());
  } else {
    Value* wide = ir.CreateBitCast(value, ir.getInt32Ty());
    Value* tieBreak = ir.CreateAnd(ir.CreateLShr(wide, 16), 1);
    bits = ir.CreateLShr(ir.CreateAdd(wide, ir.CreateAdd(tieBreak, ir.getInt32(0x7fff))), 16);
  }
  return ir.CreateSelect(ir.CreateFCmpUNO(value, value), ir.getInt16(kNan16),
                         ir.castBits(bits, ir.getInt16Ty()));
}

Value* flushDenormal(PtxOperation& op, Value* value, PtxType type) {
  if (!op.has("ftz")) return value;
  Emitter& ir = op.ir;
  const double smallestNormal = type.bits == 64                        ? 0x1p-1022
                                : formatOf(type) == NumberFormat::Half ? 0x1p-14
                                                                       : 0x1p-126;
  Value* isTiny = ir.CreateFCmpOLT(ir.CreateUnaryIntrinsic(Intrinsic::fabs, value),
                                   constantLike(value, smallestNormal));
  return ir.CreateSelect(isTiny, ir.CreateCopySign(constantLike(value, 0), value), value);
}

Value* clampResult(PtxOperation& op, Value* value) {
  Emitter& ir = op.ir;
  Value* zero = constantLike(value, 0);
  if (op.has("relu")) return ir.CreateBinaryIntrinsic(Intrinsic::maximum, value, zero);
  if (!op.has("sat")) return value;
  value = ir.CreateSelect(ir.CreateFCmpOGT(value, zero), value, zero);
  return ir.CreateBinaryIntrinsic(Intrinsic::minimum, value, constantLike(value, 1));
}

std::optional<Values> emitFloatArithmetic(PtxOperation& op) {
  if (op.types().size() != 1 || !op.type().isFloat()) return std::nullopt;
  const PtxType type = op.type().lane();
  Values lanes;
  for (unsigned lane = 0; lane < op.type().lanes; ++lane) {
    Value* result = emitLane(op, type, lane);
    if (result == nullptr) return std::nullopt;
    lanes.push_back(narrowFloat(op.ir, clampResult(op, flushDenormal(op, result, type)), type));
  }
  return Values{packLanes(op.ir, lanes)};
}

std::optional<Values> emitConversion(PtxOperation& op) {
  if (!op.is("cvt") || op.types().size() != 2 || op.has("pack") || op.type(1).lanes != 1) {
    return std::nullopt;
  }
  // Of two sources, the first goes to the upper half.
  Values lanes;
  for (unsigned source = op.type(0).lanes; source-- > 0;) {
    lanes.push_back(convertLane(op, op.source(source, op.type(1)), op.type(0).lane(), op.type(1)));
  }
  return Values{packLanes(op.ir, lanes)};
}

}  // namespace cudamem::cpu
