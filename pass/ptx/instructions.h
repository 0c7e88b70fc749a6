// What each of PTX's opcodes writes, and what else it does.
#pragma once

#include <optional>

#include "ptx/syntax.h"

namespace cudamem::ptx {

enum class Effect : uint8_t {
  None,     // Its results follow from its operands.
  Reads,    // And from memory, as an ordinary load's do.
  Other,    // It must stay in its place among the others.
  Meets,    // The same, and it involves other threads: it may be neither copied nor skipped.
  Control,  // A branch, a call or an end.
};

struct InstructionInfo {
  bool writesFirstOperand = false;
  bool readsFirstOperand = false;  // Too, as an accumulator.
  bool takesAddresses = false;     // Its operands in square brackets are addresses of memory.
  Effect effect = Effect::None;
};

// Nothing for an opcode that is not in the table.
std::optional<InstructionInfo> describe(const Statement& instruction);

// The state spaces among its qualifiers, in order: "global", "shared::cta".
llvm::SmallVector<llvm::StringRef, 2> spacesOf(const Statement& statement);

}  // namespace cudamem::ptx
