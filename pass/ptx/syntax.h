// Splits PTX into statements. It serves whole functions and the templates of inline assembly alike.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cudamem::ptx {

struct Statement {
  enum class Kind : uint8_t { Instruction, Directive, Label, OpenScope, CloseScope };

  Kind kind = Kind::Instruction;
  uint32_t line = 0;
  std::string predicate;  // The p of @p or @!p; empty if there is none.
  bool isNegated = false;
  // Split at its dots: ld, global, v2, f32. A directive has all its dotted words, and the number
  // that follows `align`.
  llvm::SmallVector<std::string, 6> opcode;
  // Without white space. A label has its name, and `.loc` has its words.
  llvm::SmallVector<std::string, 4> operands;

  [[nodiscard]] bool has(llvm::StringRef qualifier) const;
  [[nodiscard]] bool is(llvm::StringRef name) const { return !opcode.empty() && opcode[0] == name; }
  [[nodiscard]] std::string mnemonic() const;
};

// These take any text.
std::vector<Statement> parseStatements(llvm::StringRef text, uint32_t firstLine = 1);
// One instruction or directive, without comments or its semicolon.
Statement parseStatement(llvm::StringRef text);

// The length of the comment or string at the start of `text`, or zero.
size_t commentOrStringAt(llvm::StringRef text);
// Keeps the line breaks.
std::string withoutComments(llvm::StringRef text);

}  // namespace cudamem::ptx
