// Instructions that count, find and move bits.
#include "cpu/jit/ptx_operation.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

// Called from compiled code.
uint32_t findNthSetBit(uint32_t mask, uint32_t base, int32_t offset) {
  constexpr uint32_t kNotFound = ~uint32_t{0};
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNotFound;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0 && (offset -= step) == 0) return position;
  }
  return kNotFound;
}

Value* lowOnes(Emitter& ir, Type* type, Value* count) {
  return ir.CreateNot(emitShift(ir, Instruction::Shl, Constant::getAllOnesValue(type), count));
}

// A position or a length: only its lowest byte counts.
Value* byteOperand(PtxOperation& op, size_t index) {
  return op.ir.CreateAnd(op.source(index), 0xff);
}

// An amount up to 32, by .clamp or .wrap.
Value* modeOperand(PtxOperation& op, size_t index) {
  Value* amount = op.source(index, kB32);
  return op.has("clamp") ? op.ir.minimum(amount, 32) : op.ir.CreateAnd(amount, 31);
}

Value* extractField(Emitter& ir, Value* value, Value* position, Value* length, bool isSigned) {
  Type* type = value->getType();
  Value* shifted = emitShift(ir, isSigned ? Instruction::AShr : Instruction::LShr, value, position);
  Value* mask = lowOnes(ir, type, length);
  Value* field = ir.CreateAnd(shifted, mask);
  if (!isSigned) return field;
  Value* signBit = ir.CreateXor(mask, ir.CreateLShr(mask, 1));
  return ir.CreateSub(ir.CreateXor(field, signBit), signBit);
}

Value* emitInsert(PtxOperation& op) {
  Emitter& ir = op.ir;
  Value* position = byteOperand(op, 2);
  Value* mask =
      emitShift(ir, Instruction::Shl, lowOnes(ir, op.type().in(ir), byteOperand(op, 3)), position);
  return ir.CreateOr(ir.CreateAnd(op.source(1), ir.CreateNot(mask)),
                     ir.CreateAnd(emitShift(ir, Instruction::Shl, op.source(0), position), mask));
}

Value* leadingZeros(Emitter& ir, Value* value) {
  return ir.castBits(ir.CreateBinaryIntrinsic(Intrinsic::ctlz, value, ir.getFalse()),
                     ir.getInt32Ty());
}

Value* emitFind(PtxOperation& op) {
  Emitter& ir = op.ir;
  const unsigned top = op.type().bits - 1;
  Value* value = op.source(0);
  if (op.type().isSigned()) value = ir.CreateXor(value, ir.CreateAShr(value, top));
  Value* zeros = leadingZeros(ir, value);
  return ir.CreateSelect(ir.CreateIsNull(value), ir.getInt32(~0U),
                         op.has("shiftamt") ? zeros : ir.CreateSub(ir.getInt32(top), zeros));
}

Value* emitFunnelShift(PtxOperation& op) {
  Emitter& ir = op.ir;
  Value* both = packLanes(ir, {op.source(0), op.source(1)});
  Value* amount = ir.CreateZExt(modeOperand(op, 2), ir.getInt64Ty());
  return op.has("l") ? extractLane(ir, ir.CreateShl(both, amount), 1, 32)
                     : extractLane(ir, ir.CreateLShr(both, amount), 0, 32);
}

Value* emitPermute(PtxOperation& op) {
  if (!op.modifiers().empty()) op.refuse();
  Emitter& ir = op.ir;
  Value* both = packLanes(ir, {op.source(0), op.source(1)});
  Values bytes;
  for (unsigned index = 0; index < 4; ++index) {
    Value* selector = ir.CreateZExt(extractLane(ir, op.source(2), index, 4), ir.getInt64Ty());
    Value* byte =
        extractLane(ir, ir.CreateLShr(both, ir.CreateShl(ir.CreateAnd(selector, 7), 3)), 0, 8);
    Value* spreadsSign = ir.CreateIsNotNull(ir.CreateAnd(selector, 8));
    bytes.push_back(ir.CreateSelect(spreadsSign, ir.CreateAShr(byte, 7), byte));
  }
  return packLanes(ir, bytes);
}

Value* emitResult(PtxOperation& op) {
  Emitter& ir = op.ir;
  const bool isSigned = op.type().isSigned();
  if (op.is("popc")) return ir.CreateUnaryIntrinsic(Intrinsic::ctpop, op.source(0));
  if (op.is("brev")) return ir.CreateUnaryIntrinsic(Intrinsic::bitreverse, op.source(0));
  if (op.is("clz")) return leadingZeros(ir, op.source(0));
  if (op.is("bfind")) return emitFind(op);
  if (op.is("fns")) return ir.call(findNthSetBit, op.source(0), op.source(1), op.source(2));
  if (op.is("bfe")) {
    return extractField(ir, op.source(0), byteOperand(op, 1), byteOperand(op, 2), isSigned);
  }
  if (op.is("szext")) {
    return extractField(ir, op.source(0), ir.getInt32(0), modeOperand(op, 1), isSigned);
  }
  if (op.is("bfi")) return emitInsert(op);
  if (op.is("bmsk")) {
    Value* ones = lowOnes(ir, ir.getInt32Ty(), modeOperand(op, 1));
    return emitShift(ir, Instruction::Shl, ones, modeOperand(op, 0));
  }
  if (op.is("shf")) return emitFunnelShift(op);
  return op.is("prmt") ? emitPermute(op) : nullptr;
}

}  // namespace

std::optional<Values> emitBitField(PtxOperation& op) {
  if (op.types().size() != 1 || op.type().isFloat()) return std::nullopt;
  Value* result = emitResult(op);
  return result != nullptr ? std::optional(Values{result}) : std::nullopt;
}

}  // namespace cudamem::cpu
