#include "cudamem/commands.h"

#include <unistd.h>

#include <iostream>

#include "common/tool.h"
#include "report/report_text.h"
#include "support/text.h"

namespace cudamem::tools {

CommandArguments parseCommandArguments(const Words& words, const Words& names, Operands operands,
                                       const Words& switches) {
  CommandArguments parsed;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    if (*word == "--") {
      ++word;
      break;
    }
    if (!word->starts_with('-')) {
      if (operands == Operands::EndTheOptions) break;
      parsed.operands.push_back(*word);
      continue;
    }
    if (contains(switches, *word)) {
      parsed.options[*word] = "";
      continue;
    }
    const size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    if (!contains(names, name)) {
      throw Error("unknown option '" + core::printable(name) + "'; see cudamem --help");
    }
    if (equals == std::string::npos && word + 1 == words.end())
      throw Error(name + " needs a value");
    parsed.options[name] = equals == std::string::npos ? *++word : word->substr(equals + 1);
  }
  parsed.operands.insert(parsed.operands.end(), word, words.end());
  return parsed;
}

void printNotice(std::string_view text) {
  std::cerr << core::renderNotice(text, core::colourFor(STDERR_FILENO));
}

}  // namespace cudamem::tools
