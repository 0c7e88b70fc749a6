// One PTX instruction in host IR. Inline PTX and NVVM's intrinsics both come through here.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

#include "cpu/jit/emitter.h"

namespace cudamem::cpu {

struct PtxType {
  enum class Kind : uint8_t { Bits, Unsigned, Signed, Float, BFloat, Predicate };

  Kind kind;
  unsigned bits;  // Of one lane.
  unsigned lanes = 1;

  static std::optional<PtxType> named(llvm::StringRef name);

  [[nodiscard]] bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  [[nodiscard]] bool isSigned() const { return kind == Kind::Signed; }
  [[nodiscard]] PtxType lane() const { return {kind, bits}; }
  // float, double, or else an integer of the whole width.
  [[nodiscard]] llvm::Type* in(Emitter& emitter) const;
};

inline constexpr PtxType kB32{PtxType::Kind::Bits, 32};
inline constexpr PtxType kB64{PtxType::Kind::Bits, 64};
inline constexpr PtxType kF32{PtxType::Kind::Float, 32};
inline constexpr PtxType kPred{PtxType::Kind::Predicate, 1};

using Values = llvm::SmallVector<llvm::Value*, 4>;

// Vector operands and `a|p` are flattened, and an address is one 64-bit integer.
class PtxOperation {
 public:
  // `carry` is the variable that holds the carry flag, if there is one.
  PtxOperation(Emitter& target, llvm::StringRef mnemonic, Values sources, size_t results,
               llvm::Value* carry = nullptr);

  // At least as many as were asked for. Throws Unsupported.
  Values emit();

  [[nodiscard]] llvm::StringRef opcode() const { return opcode_; }
  [[nodiscard]] bool is(llvm::StringRef opcode) const { return opcode_ == opcode; }
  // "shared" also matches "shared::cta".
  [[nodiscard]] bool has(llvm::StringRef modifier) const;
  [[nodiscard]] llvm::ArrayRef<llvm::StringRef> modifiers() const { return modifiers_; }
  [[nodiscard]] llvm::ArrayRef<PtxType> types() const { return types_; }
  [[nodiscard]] PtxType type(size_t index = 0) const;
  [[nodiscard]] size_t sourceCount() const { return sources_.size(); }
  [[nodiscard]] size_t resultCount() const { return results_; }
  [[nodiscard]] llvm::Value* source(size_t index, PtxType as) const;
  [[nodiscard]] llvm::Value* source(size_t index) const { return source(index, type()); }
  [[nodiscard]] bool isPredicate(size_t source) const {
    return sources_[source]->getType()->isIntegerTy(1);
  }
  [[nodiscard]] llvm::Value* carry() const;
  [[noreturn]] void refuse() const;

  Emitter& ir;

 private:
  llvm::StringRef mnemonic_;
  llvm::StringRef opcode_;
  llvm::SmallVector<llvm::StringRef> modifiers_;
  llvm::SmallVector<PtxType, 2> types_;
  Values sources_;
  size_t results_;
  llvm::Value* carry_;
};

// The families of instructions. Each gives nothing for an opcode that is not its own.
std::optional<Values> emitSynchronization(PtxOperation& op);
std::optional<Values> emitMemoryAccess(PtxOperation& op);
std::optional<Values> emitMoveOrComparison(PtxOperation& op);
std::optional<Values> emitConversion(PtxOperation& op);
std::optional<Values> emitFloatArithmetic(PtxOperation& op);
std::optional<Values> emitIntegerArithmetic(PtxOperation& op);
std::optional<Values> emitBitField(PtxOperation& op);
std::optional<Values> emitPackedIntegers(PtxOperation& op);

// For a name such as "tid.x". Throws Unsupported.
llvm::Value* emitSpecialRegister(Emitter& ir, llvm::StringRef name);

// Lane 0 is in the low bits.
llvm::Value* extractLane(Emitter& ir, llvm::Value* packed, unsigned lane, unsigned bits);
llvm::Value* packLanes(Emitter& ir, llvm::ArrayRef<llvm::Value*> lanes);

// One lane as a float or a double, and back with rounding to nearest.
llvm::Value* widenFloat(Emitter& ir, llvm::Value* value, PtxType type);
llvm::Value* narrowFloat(Emitter& ir, llvm::Value* value, PtxType type);
// These apply .ftz, and .sat or .relu, if the instruction has them.
llvm::Value* flushDenormal(PtxOperation& op, llvm::Value* value, PtxType type);
llvm::Value* clampResult(PtxOperation& op, llvm::Value* value);

// As on a GPU: a shift by the width or more leaves no bits, and a division by zero gives all ones.
llvm::Value* emitShift(Emitter& ir, llvm::Instruction::BinaryOps opcode, llvm::Value* value,
                       llvm::Value* amount);
llvm::Value* emitDivision(Emitter& ir, llvm::Instruction::BinaryOps opcode, llvm::Value* dividend,
                          llvm::Value* divisor);

}  // namespace cudamem::cpu
