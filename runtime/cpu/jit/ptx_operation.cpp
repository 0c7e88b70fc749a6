#include "cpu/jit/ptx_operation.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

using namespace llvm;

namespace cudamem::cpu {
namespace {

using Kind = PtxType::Kind;

// Types that no instruction here can handle, and that must not pass for modifiers.
constexpr StringLiteral kExoticTypes[] = {"tf32", "e4m3", "e5m2", "e2m", "e3m2", "ue8m0"};

Values emitMove(PtxOperation& op) {
  const PtxType type = op.type();
  const size_t parts = std::max(op.sourceCount(), op.resultCount());
  const bool isVector = op.sourceCount() == op.resultCount();
  const PtxType part = isVector ? type : PtxType{Kind::Bits, unsigned(type.bits / parts)};
  Values values;
  for (size_t i = 0; i < parts; ++i) {
    values.push_back(op.sourceCount() == parts ? op.source(i, part)
                                               : extractLane(op.ir, op.source(0), i, part.bits));
  }
  return op.resultCount() == parts ? values : Values{packLanes(op.ir, values)};
}

CmpInst::Predicate predicateOf(const PtxOperation& op, PtxType type) {
  using P = CmpInst::Predicate;
  const StringRef name = op.modifiers().empty() ? "" : op.modifiers().front();
  constexpr P kNone = P::BAD_ICMP_PREDICATE;
  // clang-format off
  const P predicate = type.isFloat()
      ? StringSwitch<P>(name)
            .Case("eq", P::FCMP_OEQ).Case("ne", P::FCMP_ONE).Case("lt", P::FCMP_OLT)
            .Case("le", P::FCMP_OLE).Case("gt", P::FCMP_OGT).Case("ge", P::FCMP_OGE)
            .Case("equ", P::FCMP_UEQ).Case("neu", P::FCMP_UNE).Case("ltu", P::FCMP_ULT)
            .Case("leu", P::FCMP_ULE).Case("gtu", P::FCMP_UGT).Case("geu", P::FCMP_UGE)
            .Case("num", P::FCMP_ORD).Case("nan", P::FCMP_UNO).Default(kNone)
      : StringSwitch<P>(name)
            .Case("eq", P::ICMP_EQ).Case("ne", P::ICMP_NE)
            .Cases({"lt", "lo"}, P::ICMP_ULT).Cases({"le", "ls"}, P::ICMP_ULE)
            .Cases({"gt", "hi"}, P::ICMP_UGT).Cases({"ge", "hs"}, P::ICMP_UGE).Default(kNone);
  // clang-format on
  if (predicate == kNone) op.refuse();
  return type.isSigned() ? ICmpInst::getSignedPredicate(predicate) : predicate;
}

Value* compareLane(PtxOperation& op, PtxType type, unsigned lane) {
  const auto operand = [&](size_t index) {
    Value* value = extractLane(op.ir, op.source(index, type), lane, type.bits);
    return type.isFloat() ? flushDenormal(op, widenFloat(op.ir, value, type), type) : value;
  };
  Value* left = operand(0);
  return op.ir.CreateCmp(predicateOf(op, type), left, operand(1));
}

Value* combine(PtxOperation& op, Value* truth) {
  if (op.has("and")) return op.ir.CreateAnd(truth, op.source(2, kPred));
  if (op.has("or")) return op.ir.CreateOr(truth, op.source(2, kPred));
  if (op.has("xor")) return op.ir.CreateXor(truth, op.source(2, kPred));
  return truth;
}

Values emitSetPredicate(PtxOperation& op) {
  Value* first = compareLane(op, op.type(), 0);
  Value* second = op.type().lanes == 2 ? compareLane(op, op.type(), 1) : op.ir.CreateNot(first);
  return {combine(op, first), combine(op, second)};
}

Values emitSet(PtxOperation& op) {
  Emitter& ir = op.ir;
  const PtxType result = op.type(0);
  const PtxType compared = op.type(1);
  Values lanes;
  for (unsigned lane = 0; lane < compared.lanes; ++lane) {
    Value* truth = combine(op, compareLane(op, compared, lane));
    lanes.push_back(result.isFloat()
                        ? narrowFloat(ir, ir.CreateUIToFP(truth, ir.getFloatTy()), result)
                        : ir.CreateSExt(truth, ir.getIntNTy(result.bits / compared.lanes)));
  }
  return {packLanes(ir, lanes)};
}

Values emitSelectBySign(PtxOperation& op) {
  Value* chooser = op.source(2, op.type(1));
  Value* first = op.ir.CreateCmp(op.type(1).isFloat() ? CmpInst::FCMP_OGE : CmpInst::ICMP_SGE,
                                 chooser, Constant::getNullValue(chooser->getType()));
  return {op.ir.CreateSelect(first, op.source(0), op.source(1))};
}

}  // namespace

std::optional<PtxType> PtxType::named(StringRef name) {
  if (name == "pred") return kPred;
  PtxType type{Kind::Bits, 0, name.consume_back("x2") ? 2U : 1U};
  if (name.consume_front("bf")) {
    type.kind = Kind::BFloat;
  } else if (name.consume_front("f")) {
    type.kind = Kind::Float;
  } else if (name.consume_front("u")) {
    type.kind = Kind::Unsigned;
  } else if (name.consume_front("s")) {
    type.kind = Kind::Signed;
  } else if (!name.consume_front("b")) {
    return std::nullopt;
  }
  const bool isValid = !name.getAsInteger(10, type.bits) && isPowerOf2_32(type.bits) &&
                       type.bits >= (type.isFloat() ? 16 : 8) &&
                       type.bits <= (type.kind == Kind::BFloat ? 16
                                     : type.isFloat()          ? 64
                                                               : 128);
  return isValid ? std::optional(type) : std::nullopt;
}

Type* PtxType::in(Emitter& emitter) const {
  if (kind == Kind::Float && lanes == 1 && bits == 32) return emitter.getFloatTy();
  if (kind == Kind::Float && lanes == 1 && bits == 64) return emitter.getDoubleTy();
  return emitter.getIntNTy(bits * lanes);
}

PtxOperation::PtxOperation(Emitter& target, StringRef mnemonic, Values sources, size_t results,
                           Value* carry)
    : ir(target),
      mnemonic_(mnemonic),
      sources_(std::move(sources)),
      results_(results),
      carry_(carry) {
  const auto [opcode, suffixes] = mnemonic.split('.');
  opcode_ = opcode;
  for (const StringRef suffix : split(suffixes, '.')) {
    if (const std::optional<PtxType> type = PtxType::named(suffix)) {
      types_.push_back(*type);
    } else if (!suffix.empty()) {
      modifiers_.push_back(suffix);
    }
  }
}

Values PtxOperation::emit() {
  if (any_of(kExoticTypes, [&](StringRef name) { return mnemonic_.contains(name); })) refuse();
  for (const auto family :
       {emitSynchronization, emitMemoryAccess, emitMoveOrComparison, emitConversion,
        emitFloatArithmetic, emitPackedIntegers, emitIntegerArithmetic, emitBitField}) {
    std::optional<Values> results = family(*this);
    if (results && results->size() >= results_) return *results;
  }
  refuse();
}

bool PtxOperation::has(StringRef modifier) const {
  return any_of(modifiers_, [&](StringRef own) {
    return own == modifier || own.split("::").first == modifier;
  });
}

PtxType PtxOperation::type(size_t index) const {
  if (index >= types_.size()) refuse();
  return types_[index];
}

Value* PtxOperation::source(size_t index, PtxType as) const {
  if (index >= sources_.size()) refuse();
  Value* value = sources_[index];
  // A decimal literal is a double until its instruction says otherwise.
  if (isa<ConstantFP>(value) && value->getType()->isDoubleTy() && as.isFloat() && as.bits == 32) {
    return ir.CreateFPTrunc(value, ir.getFloatTy());
  }
  return ir.castBits(value, as.in(ir));
}

Value* PtxOperation::carry() const {
  if (carry_ == nullptr) refuse();
  return carry_;
}

void PtxOperation::refuse() const { throw Unsupported("the instruction " + mnemonic_.str()); }

Value* extractLane(Emitter& ir, Value* packed, unsigned lane, unsigned bits) {
  const unsigned totalBits = packed->getType()->getPrimitiveSizeInBits();
  if (totalBits == bits) return packed;
  Value* shifted =
      ir.CreateLShr(ir.castBits(packed, ir.getIntNTy(totalBits)), uint64_t{lane} * bits);
  return ir.CreateTrunc(shifted, ir.getIntNTy(bits));
}

Value* packLanes(Emitter& ir, ArrayRef<Value*> lanes) {
  if (lanes.size() == 1) return lanes.front();
  const uint64_t bits = lanes.front()->getType()->getPrimitiveSizeInBits();
  Value* packed = ir.getIntN(bits * lanes.size(), 0);
  for (const auto [index, lane] : enumerate(lanes)) {
    packed = ir.CreateOr(ir.CreateShl(ir.castBits(lane, packed->getType()), index * bits), packed);
  }
  return packed;
}

std::optional<Values> emitMoveOrComparison(PtxOperation& op) {
  if (op.is("mov")) return emitMove(op);
  if (op.is("setp")) return emitSetPredicate(op);
  if (op.is("set")) return emitSet(op);
  if (op.is("slct")) return emitSelectBySign(op);
  if (op.is("selp")) {
    return Values{op.ir.CreateSelect(op.source(2, kPred), op.source(0), op.source(1))};
  }
  return std::nullopt;
}

}  // namespace cudamem::cpu
