#include "ptx/syntax.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cudamem::pass {
namespace {

// Also turns ${0:r} into $0 and drops ${:uid}, so that the braces that remain are PTX's own.
std::string withoutComments(StringRef text) {
  std::string result;
  while (!text.empty()) {
    if (text.consume_front("//")) {
      text = text.drop_until([](char c) { return c == '\n'; });
    } else if (text.consume_front("/*")) {
      text = text.split("*/").second;
      result += ' ';
    } else if (text.consume_front("${")) {
      const auto [inside, rest] = text.split('}');
      if (!inside.starts_with(":")) result += "$" + inside.split(':').first.str();
      text = rest;
    } else if (text.consume_front("$(")) {
      result += '{';
    } else if (text.consume_front("$)")) {
      result += '}';
    } else {
      result += text.front();
      text = text.drop_front();
    }
  }
  return result;
}

bool isNameCharacter(char c) { return isAlnum(c) || c == '_' || c == '$' || c == '%'; }

SmallVector<std::string, 4> splitOperands(StringRef text) {
  SmallVector<std::string, 4> operands(text.trim().empty() ? 0 : 1);
  int depth = 0;
  for (const char c : text) {
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (c == ',' && depth == 0) {
      operands.emplace_back();
    } else if (!isSpace(c)) {
      operands.back() += c;
    }
  }
  return operands;
}

// Skips the braces and labels before a statement.
StringRef skipPreamble(StringRef text, int& depth, bool& leaksNames) {
  while (true) {
    text = text.ltrim();
    const StringRef afterName = text.drop_while(isNameCharacter).ltrim();
    if (text.consume_front("{")) {
      ++depth;
    } else if (text.consume_front("}")) {
      --depth;
    } else if (afterName.starts_with(":") && !afterName.starts_with("::")) {
      leaksNames |= depth <= 0;
      text = afterName.drop_front();
    } else {
      return text;
    }
  }
}

PtxStatement parseStatement(StringRef text) {
  PtxStatement statement;
  if (text.consume_front("@")) {
    text = text.ltrim();
    statement.isNegated = text.consume_front("!");
    statement.predicate = text.ltrim().take_while(isNameCharacter);
    text = text.ltrim().drop_while(isNameCharacter).ltrim();
  }
  const StringRef opcode =
      text.take_while([](char c) { return isAlnum(c) || c == '_' || c == '.' || c == ':'; });
  for (const StringRef part : split(opcode, '.')) statement.opcode.emplace_back(part);
  if (statement.opcode.empty()) statement.opcode.emplace_back();
  statement.operands = splitOperands(text.drop_front(opcode.size()));
  return statement;
}

}  // namespace

bool PtxStatement::has(StringRef qualifier) const { return is_contained(opcode, qualifier); }

PtxText parsePtx(StringRef text) {
  PtxText result;
  int depth = 0;
  const std::string plain = withoutComments(text);
  for (StringRef piece : split(plain, ';')) {
    piece = skipPreamble(piece, depth, result.leaksNames);
    if (piece.starts_with(".")) {
      result.leaksNames |= depth <= 0 && !piece.starts_with(".pragma");
    } else if (!piece.empty()) {
      result.statements.push_back(parseStatement(piece));
    }
  }
  result.leaksNames |= depth != 0;
  return result;
}

std::optional<unsigned> templateOperand(StringRef operand) {
  unsigned number = 0;
  if (!operand.consume_front("$") || operand.getAsInteger(10, number)) return std::nullopt;
  return number;
}

std::optional<int64_t> integerLiteral(StringRef operand) {
  int64_t value = 0;
  operand.consume_back("U");
  if (operand.getAsInteger(0, value)) return std::nullopt;
  return value;
}

uint32_t bitsOfType(StringRef name) {
  const uint32_t lanes = name.consume_back("x2") ? 2 : 1;
  uint32_t bits = 0;
  for (const char* prefix : {"bf", "tf", "b", "u", "s", "f"}) {
    if (name.consume_front(prefix)) {
      return !name.getAsInteger(10, bits) && bits <= 128 ? bits * lanes : 0;
    }
  }
  return 0;
}

}  // namespace cudamem::pass
