#include "ptx/syntax.h"

#include <llvm/ADT/StringExtras.h>

#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::ptx {
namespace {

bool isOpcodeCharacter(char c) { return isAlnum(c) || c == '_' || c == ':'; }

bool endsWithItsLine(StringRef text) {
  const StringRef word = text.take_until(isSpace);
  return word == ".loc" || word == ".file";
}

Statement parseDirective(StringRef text) {
  Statement statement{.kind = Statement::Kind::Directive};
  if (endsWithItsLine(text)) {
    SmallVector<StringRef> words;
    SplitString(text.drop_front(), words, " \t\r,");
    statement.opcode.emplace_back(words.front());
    for (const StringRef word : drop_begin(words)) statement.operands.emplace_back(word);
    return statement;
  }
  while (text.consume_front(".")) {
    const StringRef word = text.take_while(isOpcodeCharacter);
    statement.opcode.emplace_back(word);
    text = text.drop_front(word.size()).ltrim();
    if (word == "align") {
      statement.opcode.emplace_back(text.take_while(isAlnum));
      text = text.drop_while(isAlnum).ltrim();
    } else if (word == "attribute") {
      text = text.substr(text.take_front(text.find(')')).size()).ltrim(") \t\n");
    }
  }
  statement.operands = splitList(text);
  return statement;
}

// Of the label at the start of the text, with its colon, or zero.
size_t labelAt(StringRef text) {
  const StringRef after = text.drop_while(isNameCharacter).ltrim();
  const bool isLabel =
      isNameCharacter(text.front()) && after.starts_with(":") && !after.starts_with("::");
  return isLabel ? text.size() - after.size() + 1 : 0;
}

// A run of white space, a brace, a semicolon, a label or a statement.
size_t lengthOfNext(StringRef text) {
  if (isSpace(text.front())) return text.find_if_not(isSpace);
  if (StringRef("{};").contains(text.front())) return 1;
  if (const size_t label = labelAt(text)) return label;
  if (endsWithItsLine(text)) return text.find('\n');
  size_t length = text.find_first_of(";\"");
  while (length != StringRef::npos && text[length] == '"') {
    length = text.find_first_of(";\"", length + commentOrStringAt(text.substr(length)));
  }
  return length;
}

Statement parsePiece(StringRef piece) {
  if (piece == "{") return {.kind = Statement::Kind::OpenScope};
  if (piece == "}") return {.kind = Statement::Kind::CloseScope};
  if (labelAt(piece) == 0) return parseStatement(piece);
  return {.kind = Statement::Kind::Label, .operands = {piece.take_while(isNameCharacter).str()}};
}

}  // namespace

bool Statement::has(StringRef qualifier) const { return is_contained(opcode, qualifier); }

std::string Statement::mnemonic() const { return join(opcode, "."); }

size_t commentOrStringAt(StringRef text) {
  const auto upTo = [&](StringRef end, size_t from) {
    const size_t found = text.find(end, from);
    return found != StringRef::npos ? found + end.size() : text.size();
  };
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return upTo("*/", 2);
  if (!text.starts_with("\"")) return 0;
  size_t length = 1;
  while (length < text.size() && text[length] != '"' && text[length] != '\n') {
    length += text[length] == '\\' ? 2 : 1;
  }
  return std::min(length + 1, text.size());
}

std::string withoutComments(StringRef text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const size_t special = commentOrStringAt(text);
    const StringRef piece = text.take_front(special != 0 ? special : text.find_first_of("/\"", 1));
    if (special != 0 && text.front() == '/') {
      result.append(1, ' ').append(piece.count('\n'), '\n');
    } else {
      result += piece;
    }
    text = text.drop_front(piece.size());
  }
  return result;
}

Statement parseStatement(StringRef text) {
  text = text.ltrim();
  if (text.starts_with(".")) return parseDirective(text);
  Statement statement;
  if (text.consume_front("@")) {
    text = text.ltrim();
    statement.isNegated = text.consume_front("!");
    statement.predicate = text.ltrim().take_while(isNameCharacter);
    text = text.ltrim().drop_while(isNameCharacter).ltrim();
  }
  // Inline PTX may have spaces before a qualifier.
  do {
    const StringRef word = text.take_while(isOpcodeCharacter);
    statement.opcode.emplace_back(word);
    text = text.drop_front(word.size()).ltrim();
  } while (text.consume_front("."));
  statement.operands = splitList(text);
  return statement;
}

std::vector<Statement> parseStatements(StringRef text, uint32_t firstLine) {
  const std::string plain = withoutComments(text);
  std::vector<Statement> statements;
  uint32_t line = firstLine;
  for (StringRef rest = plain; !rest.empty();) {
    const StringRef piece = rest.take_front(lengthOfNext(rest));
    rest = rest.drop_front(piece.size());
    if (!isSpace(piece.front()) && piece != ";") {
      statements.push_back(parsePiece(piece));
      statements.back().line = line;
    }
    line += piece.count('\n');
  }
  return statements;
}

}  // namespace cudamem::ptx
