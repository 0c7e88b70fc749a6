// Merged findings, for people and for CI systems.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.h"
#include "common/words.h"
#include "report/finding.h"
#include "report/report_text.h"

namespace cudamem::tools {

struct Results {
  std::vector<core::Finding> findings;
  // Why the findings may not be all: an unreadable log, a failed command, nothing checked.
  Words problems;
};

// The findings alone; the caller words the problems and the closing line.
void writeReports(const Results& results, std::ostream& out, core::Colour colour);
void writeJsonLines(const Results& results, std::ostream& out);
void writeJunit(const Results& results, std::ostream& out);
// SARIF 2.1.0. Paths below the working folder are relative to the base SRCROOT.
void writeSarif(const Results& results, std::ostream& out);

struct Format {
  std::string_view name;
  void (*write)(const Results&, std::ostream&);

  // Throws Error if it cannot.
  void writeFile(const Results& results, const Path& file) const;
};

// Throws Error for an unknown name.
const Format& formatNamed(std::string_view name);

}  // namespace cudamem::tools
