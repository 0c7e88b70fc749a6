#include "nvcc/command_line.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "common/files.h"
#include "common/tool.h"

namespace cudamem::tools {
namespace {

constexpr int kMaxOptionsFileDepth = 32;

// Commas separate, except after a backslash or between double quotes. A backslash that escapes one
// of `escapable` goes; if that is empty, every backslash does.
Words splitAtCommas(std::string_view text, std::string_view escapable) {
  Words items(1);
  bool inQuotes = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size() &&
        (escapable.empty() || escapable.find(text[i + 1]) != std::string_view::npos)) {
      items.back() += text[++i];
    } else if (c == ',' && !inQuotes) {
      items.emplace_back();
    } else {
      if (c == '"') inQuotes = !inQuotes;
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items;
}

// The words that a POSIX shell makes of `text`, without its expansions.
Words splitAsShell(std::string_view text) {
  Words words;
  bool inWord = false;
  char openQuote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool separates = openQuote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!separates && !inWord) words.emplace_back();
    inWord = !separates;
    if (separates) continue;
    if (c == '\\' && i + 1 < text.size() && openQuote != '\'' &&
        (openQuote == 0 ||
         std::string_view("\\\"$`").find(text[i + 1]) != std::string_view::npos)) {
      words.back() += text[++i];
    } else if (openQuote == 0 ? c == '"' || c == '\'' : c == openQuote) {
      openQuote = openQuote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::string inDoubleQuotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '"' ? "\\\"" : std::string(1, c);
  return quoted + '"';
}

// nvcc splits a list, and pastes the items into a shell command: a macro in quotes, and the options
// of another tool bare. So two readers take backslashes away, and projects write them to suit.
Words splitList(std::string_view text, const NvccOption& option) {
  const bool isMacro = option.name == "D";
  const bool isForTool = option.name.starts_with('X');
  Words values;
  for (std::string& item : splitAtCommas(text, isMacro || isForTool ? "" : ",")) {
    if (isMacro || isForTool) {
      append(values, splitAsShell(isMacro ? inDoubleQuotes(item) : item));
    } else {
      std::erase(item, '"');
      if (!item.empty()) values.push_back(item);
    }
  }
  return values;
}

struct Spelled {
  const NvccOption* option = nullptr;
  std::optional<std::string> attachedValue;
};

Spelled recognise(const std::string& word) {
  const size_t equals = word.find('=');
  if (const NvccOption* option = findNvccOption(word.substr(0, equals))) {
    if (equals == std::string::npos) return {option};
    if (option->form != OptionForm::Bare) return {option, word.substr(equals + 1)};
    throw Error("'" + word.substr(0, equals) + "' takes no value");
  }
  const bool joinsAnything = word.find_first_of("DILUl", 1) == 1;
  const bool joinsNumber = word.find_first_of("Omt", 1) == 1 && word.size() > 2 &&
                           std::isdigit(static_cast<unsigned char>(word[2])) != 0;
  if (joinsAnything || joinsNumber) return {findNvccOption(word.substr(0, 2)), word.substr(2)};
  return {};
}

}  // namespace

NvccCommandLine::NvccCommandLine(const Words& words) { read(words, 0); }

void NvccCommandLine::read(const Words& words, int depth) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->empty()) continue;
    auto [option, value] = word->starts_with('-') ? recognise(*word) : Spelled{};
    NvccArgument argument{.option = option, .spelling = {*word}};
    if (option != nullptr && option->form != OptionForm::Bare) {
      if (!value) {
        if (word + 1 == words.end()) throw Error("argument expected after '" + *word + "'");
        value = *++word;
        argument.spelling.push_back(*value);
      }
      argument.values =
          option->form == OptionForm::List ? splitList(*value, *option) : Words{*value};
    }
    if (!argument.has(OptionRole::OptionsFile)) {
      arguments_.push_back(std::move(argument));
      continue;
    }
    for (const std::string& file : argument.values) {
      if (depth == kMaxOptionsFileDepth) throw Error("options file '" + file + "' includes itself");
      read(splitQuoted(readUtf8Text(file)), depth + 1);
    }
  }
}

bool NvccCommandLine::has(std::string_view name) const {
  return std::any_of(arguments_.begin(), arguments_.end(),
                     [&](const NvccArgument& argument) { return argument.is(name); });
}

Words NvccCommandLine::values(std::string_view name) const {
  Words all;
  for (const NvccArgument& argument : arguments_) {
    if (argument.is(name)) append(all, argument.values);
  }
  return all;
}

std::string NvccCommandLine::last(std::string_view name, std::string_view otherwise) const {
  const Words all = values(name);
  return all.empty() ? std::string(otherwise) : all.back();
}

bool NvccCommandLine::isTrue(std::string_view name, bool otherwise) const {
  const std::string value = last(name, otherwise ? "true" : "false");
  if (value != "true" && value != "false") {
    throw Error("-" + std::string(name) + " takes true or false, not '" + value + "'");
  }
  return value == "true";
}

const NvccArgument* NvccCommandLine::find(OptionRole role) const {
  const auto found = std::find_if(arguments_.rbegin(), arguments_.rend(),
                                  [&](const NvccArgument& argument) { return argument.has(role); });
  return found == arguments_.rend() ? nullptr : &*found;
}

}  // namespace cudamem::tools
