// Knows what memory each PTX instruction touches.
#pragma once

#include <llvm/IR/Instructions.h>

#include <optional>

#include "analysis/access.h"
#include "ptx/syntax.h"

namespace cudamem::pass {

// The operands of one instruction, in PTX's order.
class PtxOperands {
 public:
  virtual ~PtxOperands() = default;
  [[nodiscard]] virtual size_t size() const = 0;
  // Each gives nothing for an operand that is not known before the call.
  [[nodiscard]] virtual llvm::Value* value(size_t index) const = 0;
  [[nodiscard]] virtual std::optional<PtxAddress> address(size_t index) const = 0;
  // For the operand of the form [handle, {x, y}]. Fills in no more than that.
  [[nodiscard]] virtual std::optional<HandleAccess> handleAndCoordinates() const {
    return std::nullopt;
  }
};

void addPtxInstructionAccesses(llvm::CallBase& call, const ptx::Statement& statement,
                               const PtxOperands& operands, Accesses& result);

// For a setp.<comparison>.<integer type>.
std::optional<llvm::CmpInst::Predicate> comparisonOf(const ptx::Statement& setp);

}  // namespace cudamem::pass
