// Merged findings, for people and for CI systems.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding.h"
#include "core/report_text.h"
#include "support/words.h"

namespace cudamem::tools {

struct Results {
  std::vector<core::Finding> findings;
  // Why the findings may not be all: an unreadable log, a failed command, nothing checked.
  Words problems;
};

// The findings alone; the caller words the problems and the closing line.
std::string toText(const Results& results, core::Colour colour);
std::string toJsonLines(const Results& results);
std::string toJunit(const Results& results);
// SARIF 2.1.0. Paths below the working folder are relative to the base SRCROOT.
std::string toSarif(const Results& results);

struct Format {
  std::string_view name;
  std::string (*render)(const Results&);
};

// Throws Error for an unknown name.
const Format& formatNamed(std::string_view name);

}  // namespace cudamem::tools
