#include "ptx/module.h"

#include <llvm/ADT/StringExtras.h>

#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::ptx {
namespace {

constexpr int kMaxDepth = 256;

std::string decodeString(StringRef quoted) {
  std::string text;
  for (quoted = quoted.drop_front().drop_back(); !quoted.empty(); quoted = quoted.drop_front()) {
    unsigned code = 0;
    if (quoted.size() > 1 && quoted.consume_front("\\") && quoted.size() >= 3 &&
        !quoted.take_front(3).getAsInteger(8, code)) {
      text += static_cast<char>(code);
      quoted = quoted.drop_front(2);
    } else {
      text += quoted.front();
    }
  }
  return text;
}

Linkage linkageOf(const Statement& declaration) {
  if (declaration.has("weak") || declaration.has("common")) return Linkage::Weak;
  return declaration.has("visible") || declaration.has("extern") ? Linkage::Strong
                                                                 : Linkage::Private;
}

class Reader {
 public:
  explicit Reader(StringRef text) : rest_(text) {}

  Module read() && {
    readHeader();
    while (skipSpace()) {
      const StringRef word = rest_.take_until(isSpace);
      if (word == ".file") {
        readFile(takeLine());
      } else if (word == ".loc") {
        takeLine();
      } else if (word == ".section") {
        readSection();
      } else if (word.starts_with(".")) {
        readDeclaration();
      } else {
        throw Error(line_, "expected a directive");
      }
    }
    return std::move(module_);
  }

 private:
  StringRef take(size_t length) {
    const StringRef taken = rest_.take_front(length);
    rest_ = rest_.drop_front(taken.size());
    line_ += taken.count('\n');
    return taken;
  }

  StringRef takeLine() { return take(rest_.find('\n')); }

  // Returns whether anything is left.
  bool skipSpace() {
    take(rest_.find_if_not(isSpace));
    while (rest_.starts_with("//") || rest_.starts_with("/*")) {
      take(commentOrStringAt(rest_));
      take(rest_.find_if_not(isSpace));
    }
    return !rest_.empty();
  }

  // The position of the first of `marks` from `from` on, outside comments and strings.
  [[nodiscard]] size_t find(StringRef marks, size_t from = 0) const {
    for (size_t at = from; at < rest_.size(); ++at) {
      const char c = rest_[at];
      if (c == '/' || c == '"') {
        at += std::max<size_t>(commentOrStringAt(rest_.substr(at)), 1) - 1;
      } else if ((c == ';' || c == '=' || c == '{' || c == '}') && marks.contains(c)) {
        return at;
      }
    }
    throw Error(line_, "what begins here does not end: the text is cut short");
  }

  StringRef takeBraces() {
    size_t at = 0;
    for (int depth = 1; depth != 0;) {
      at = find("{}", at + 1);
      depth += rest_[at] == '{' ? 1 : -1;
      if (depth > kMaxDepth) throw Error(line_, "braces are nested more than 256 deep");
    }
    return take(at + 1);
  }

  // The first word after the directive, if that comes next.
  std::string takeSetting(StringRef directive) {
    if (!skipSpace() || !rest_.starts_with(directive)) return "";
    const std::string line = withoutComments(takeLine().drop_front(directive.size()));
    return StringRef(line).split(',').first.trim().str();
  }

  void readHeader() {
    const std::string version = takeSetting(".version");
    const auto [major, minor] = StringRef(version).split('.');
    uint8_t high = 0;
    uint8_t low = 0;
    if (major.getAsInteger(10, high) || minor.getAsInteger(10, low)) {
      throw Error(line_, "this is not PTX, which begins with .version");
    }
    module_.version = high * 10U + low;
    if (module_.version > kNewestVersion) {
      throw Error(line_, "PTX " + version + " is newer than " + Twine(kNewestVersion / 10) + "." +
                             Twine(kNewestVersion % 10) + ", the newest that this cudamem reads");
    }
    module_.isDebug = skipSpace() && rest_.split('\n').first.contains("debug");
    module_.target = takeSetting(".target");
    if (!module_.target.starts_with("sm_"))
      throw Error(line_, "expected .target and an architecture");
    if (takeSetting(".address_size") != "64") throw Error(line_, "expected .address_size 64");
    module_.text = rest_;
  }

  void readFile(StringRef line) {
    unsigned number = 0;
    line = line.drop_front(strlen(".file")).ltrim();
    line.consumeInteger(10, number);
    std::string path;
    // A folder may come before the name.
    for (line = line.ltrim(); line.starts_with("\"") && line.size() > 1; line = line.ltrim()) {
      const size_t length = std::max<size_t>(commentOrStringAt(line), 2);
      const std::string part = decodeString(line.take_front(length));
      path = path.empty() || part.starts_with('/') ? part : path.append("/").append(part);
      line = line.drop_front(length);
    }
    module_.files[number] = path;
  }

  void readSection() {
    const bool hasStrings = take(find("{")).contains(".debug_str");
    const StringRef body = takeBraces();
    if (!hasStrings) return;
    const std::string plain = withoutComments(body);
    SmallVector<StringRef> words;
    SplitString(plain, words, " \t\r\n,{}");
    std::string* text = nullptr;
    for (StringRef word : words) {
      uint8_t code = 0;
      if (word.consume_back(":")) {
        text = &module_.debugStrings[word];
      } else if (text != nullptr && !word.getAsInteger(0, code) && code != 0) {
        *text += static_cast<char>(code);
      }
    }
  }

  void readDeclaration() {
    const char* start = rest_.data();
    const uint32_t line = line_;
    size_t end = find(";={");
    // A kernel's pragmas stand before its body.
    while (rest_[end] == ';' && rest_.take_front(end).contains(".entry") &&
           rest_.take_front(end).rtrim().ends_with("\"")) {
      end = find(";={", end + 1);
    }
    const StringRef head = take(end);
    const std::string plain = withoutComments(head);
    Statement statement = parseStatement(plain);
    statement.line = line;
    if (statement.has("entry") || statement.has("func")) {
      Function& function = module_.functions.emplace_back(readSignature(head, plain, statement));
      function.bodyLine = line_;
      if (rest_.front() == '{') {
        function.body = takeBraces();
      } else {
        take(1);
      }
      function.text = {start, static_cast<size_t>(rest_.data() - start)};
      return;
    }
    const StringRef initializer = take(find(";") + 1).drop_back().ltrim("= ");
    if (statement.is("pragma") || statement.is("alias")) return;
    for (Variable& variable : variablesOf(statement)) {
      variable.initializer = initializer;
      variable.text = {start, static_cast<size_t>(rest_.data() - start)};
      if (variable.sizeBytes == 0 && !initializer.empty()) {
        variable.sizeBytes = (initializer.count(',') + 1) * bitsOfType(variable.type) / 8;
      }
      module_.variables.push_back(std::move(variable));
    }
  }

  static std::vector<Variable> takeParams(StringRef& text, uint32_t line) {
    std::vector<Variable> params;
    text = text.ltrim();
    if (!text.consume_front("(")) return params;
    const auto [list, rest] = text.split(')');
    text = rest.ltrim();
    for (const StringRef param : split(list, ',')) {
      if (param.trim().empty()) continue;
      Statement statement = parseStatement(param);
      statement.line = line;
      if (statement.kind != Statement::Kind::Directive)
        throw Error(line, "cannot read a parameter");
      append_range(params, variablesOf(statement));
    }
    return params;
  }

  static Function readSignature(StringRef head, StringRef text, const Statement& statement) {
    Function function{.isKernel = statement.has("entry"), .linkage = linkageOf(statement)};
    text = text.split(function.isKernel ? ".entry" : ".func").second.ltrim();
    if (text.starts_with(".attribute")) text = text.split("))").second;
    function.results = takeParams(text, statement.line);
    const StringRef name = text.take_while(isNameCharacter);
    if (name.empty()) throw Error(statement.line, "a function has no name");
    const StringRef after = head.split(function.isKernel ? ".entry" : ".func").second;
    function.name = after.substr(after.find(name), name.size());
    text = text.drop_front(name.size());
    function.params = takeParams(text, statement.line);
    for (const StringRef directive : drop_begin(split(text, '.'))) {
      function.directives.push_back(parseStatement(("." + directive).str()));
    }
    return function;
  }

  StringRef rest_;
  uint32_t line_ = 1;
  Module module_;
};

}  // namespace

SmallVector<Variable, 1> variablesOf(const Statement& declaration) {
  Variable common{.isExtern = declaration.has("extern"),
                  .linkage = linkageOf(declaration),
                  .isPointer = declaration.has("ptr"),
                  .isTypedPointer = declaration.has("ptr") && declaration.has("global")};
  uint64_t alignment = 0;
  for (const auto& [index, word] : enumerate(declaration.opcode)) {
    if (word == "ptr") break;  // The rest describes what it points to.
    if (is_contained({"reg", "param", "global", "const", "shared", "local"}, word))
      common.space = word;
    if (bitsOfType(word) != 0 || word == "pred" || word.ends_with("ref")) common.type = word;
    if (is_contained({"v2", "v4", "v8"}, word)) common.lanes = word[1] - '0';
    if (word == "align") StringRef(declaration.opcode[index + 1]).getAsInteger(0, alignment);
  }
  const uint64_t elementBytes = common.lanes * bitsOfType(common.type) / 8;
  common.alignment = std::max<uint64_t>({alignment, elementBytes, 1});
  if (common.space.empty() || common.type.empty() || !isPowerOf2_64(common.alignment) ||
      !isUInt<30>(common.alignment)) {
    throw Error(declaration.line, "cannot read the declaration ." + declaration.mnemonic());
  }
  SmallVector<Variable, 1> variables;
  for (StringRef declarator : declaration.operands) {
    Variable& variable = variables.emplace_back(common);
    variable.name = declarator.take_while(isNameCharacter);
    declarator = declarator.drop_front(variable.name.size()).split('=').first;
    variable.sizeBytes = elementBytes;
    if (declarator.consume_front("<")) declarator.consumeInteger(10, variable.registers);
    while (declarator.consume_front("[")) {
      uint64_t count = 0;
      declarator.consumeInteger(0, count);
      declarator.consume_front("]");
      variable.isArray = true;
      variable.sizeBytes = SaturatingMultiply(variable.sizeBytes, count);
    }
    if (variable.name.empty() || !isUInt<48>(variable.sizeBytes)) {
      throw Error(declaration.line, "cannot read a variable's name and size");
    }
  }
  return variables;
}

Module readModule(StringRef text, StringRef path) {
  if (text.size() > kMaxModuleBytes) throw Error(1, "the module is larger than 1 GiB");
  text.consume_front("\xef\xbb\xbf");
  Module module = Reader(text.rtrim('\0')).read();
  module.path = path;
  return module;
}

}  // namespace cudamem::ptx
