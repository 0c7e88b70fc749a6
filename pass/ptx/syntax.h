// Reads the text of inline PTX far enough to find its memory accesses.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cudamem::pass {

struct PtxStatement {
  std::string predicate;  // The p of @p or @!p; empty if there is none.
  bool isNegated = false;
  llvm::SmallVector<std::string, 6> opcode;    // Split at its dots: ld, global, v2, f32.
  llvm::SmallVector<std::string, 4> operands;  // Without white space.

  [[nodiscard]] bool has(llvm::StringRef qualifier) const;
};

struct PtxText {
  std::vector<PtxStatement> statements;
  // It has a label or a declaration outside braces, which a copy of it would repeat.
  bool leaksNames = false;
};

// Takes any text. The template's operands are $0 or ${0:r}, as in LLVM.
PtxText parsePtx(llvm::StringRef text);

// The N of an operand that is $N.
std::optional<unsigned> templateOperand(llvm::StringRef operand);
std::optional<int64_t> integerLiteral(llvm::StringRef operand);

// The size of a type such as f32 or bf16x2, or zero if this is none.
uint32_t bitsOfType(llvm::StringRef name);

}  // namespace cudamem::pass
