#include "ptx/operands.h"

#include <llvm/ADT/StringExtras.h>

using namespace llvm;

namespace cudamem::ptx {

bool isNameCharacter(char c) { return isAlnum(c) || c == '_' || c == '$' || c == '%'; }

SmallVector<std::string, 4> splitList(StringRef text) {
  SmallVector<std::string, 4> operands(text.trim().empty() ? 0 : 1);
  int depth = 0;
  for (const char c : text) {
    depth += static_cast<int>(c == '[' || c == '{' || c == '(') -
             static_cast<int>(c == ']' || c == '}' || c == ')');
    if (c == ',' && depth == 0) {
      operands.emplace_back();
    } else if (!isSpace(c)) {
      operands.back() += c;
    }
  }
  return operands;
}

SmallVector<StringRef, 4> elementsOf(StringRef operand) {
  SmallVector<StringRef, 4> elements;
  SplitString(operand, elements, "{}(),|");
  return elements;
}

Sum sumIn(StringRef operand) {
  const size_t sign = operand.find_first_of("+-", 1);
  StringRef offset = operand.substr(sign);
  offset.consume_front("+");
  return {operand.take_front(sign), offset};
}

std::optional<Sum> addressIn(StringRef operand) {
  if (!operand.consume_front("[") || !operand.consume_back("]") || operand.contains(',')) {
    return std::nullopt;
  }
  return sumIn(operand);
}

std::optional<int64_t> integerLiteral(StringRef operand) {
  const bool isNegative = operand.consume_front("-");
  operand.consume_back("U");
  uint64_t value = 0;
  if (operand.getAsInteger(0, value)) return std::nullopt;
  return static_cast<int64_t>(isNegative ? 0 - value : value);
}

std::optional<uint64_t> floatLiteral(StringRef operand, unsigned bits) {
  uint64_t value = 0;
  const bool isOne = (bits == 32 || bits == 64) &&
                     operand.consume_front_insensitive(bits == 32 ? "0f" : "0d") &&
                     !operand.getAsInteger(16, value);
  return isOne ? std::optional(value) : std::nullopt;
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

std::string replaceNames(StringRef operand, function_ref<std::string(StringRef)> replacement) {
  std::string result;
  while (!operand.empty()) {
    const StringRef word = operand.take_while(isNameCharacter);
    const bool isName = !word.empty() && !isDigit(word.front()) && !result.ends_with('.');
    result +=
        isName ? replacement(word) : operand.take_front(std::max<size_t>(word.size(), 1)).str();
    operand = operand.drop_front(std::max<size_t>(word.size(), 1));
  }
  return result;
}

}  // namespace cudamem::ptx
