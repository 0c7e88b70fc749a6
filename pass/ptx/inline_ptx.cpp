#include "ptx/inline_ptx.h"

using namespace llvm;

namespace cudamem::ptx {
namespace {

// Turns ${0:r} into $0 and drops ${:uid}, so that the braces that remain are PTX's own.
std::string withoutEscapes(StringRef text) {
  std::string result;
  while (!text.empty()) {
    if (text.consume_front("${")) {
      const auto [inside, rest] = text.split('}');
      if (!inside.starts_with(":")) result += "$" + inside.split(':').first.str();
      text = rest;
    } else if (text.consume_front("$(")) {
      result += '{';
    } else if (text.consume_front("$)")) {
      result += '}';
    } else if (text.consume_front("$|")) {
      result += '|';
    } else {
      result += text.front();
      text = text.drop_front();
    }
  }
  return result;
}

}  // namespace

std::vector<Statement> parseTemplate(StringRef text) {
  return parseStatements(withoutEscapes(text));
}

InlinePtx summariseTemplate(StringRef text) {
  InlinePtx result;
  int depth = 0;
  for (Statement& statement : parseTemplate(text)) {
    if (statement.kind == Statement::Kind::Instruction) {
      result.instructions.push_back(std::move(statement));
    } else if (statement.kind == Statement::Kind::OpenScope) {
      ++depth;
    } else if (statement.kind == Statement::Kind::CloseScope) {
      --depth;
    } else {
      result.leaksNames |= depth <= 0 && !statement.is("pragma");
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

}  // namespace cudamem::ptx
