// Reads the template of an inline assembly statement, whose operands are $0 or ${0:r}.
#pragma once

#include <optional>

#include "ptx/syntax.h"

namespace cudamem::ptx {

// Takes any text. Operands come out as $0.
std::vector<Statement> parseTemplate(llvm::StringRef text);

struct InlinePtx {
  std::vector<Statement> instructions;
  // It has a label or a declaration outside braces, which a copy of it would repeat.
  bool leaksNames = false;
};
InlinePtx summariseTemplate(llvm::StringRef text);

// The N of an operand that is $N.
std::optional<unsigned> templateOperand(llvm::StringRef operand);

}  // namespace cudamem::ptx
