// The findings that a user has asked to ignore, in the format of LLVM's sanitizers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/finding.h"
#include "support/text_file.h"

namespace cudamem::core {

class Suppressions {
 public:
  // Throws TextFileError, which names the line of a mistake.
  static Suppressions fromFile(const std::string& path);

  // Adds one `kind:pattern`. Throws std::runtime_error.
  void add(std::string_view line);

  // Whether a rule of its kind matches its kernel, or a frame's function or place.
  [[nodiscard]] bool match(const Finding& finding) const;

 private:
  struct Rule {
    std::optional<Kind> kind;  // Empty for every kind.
    std::string pattern;
  };

  std::vector<Rule> rules_;
};

// Anywhere in the text, unless anchored by ^ or $. A star stands for any characters.
bool matchesPattern(std::string_view pattern, std::string_view text);

}  // namespace cudamem::core
