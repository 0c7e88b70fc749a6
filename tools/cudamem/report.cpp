// cudamem report: merges JSON logs.

#include <unistd.h>

#include <iostream>

#include "common/tool.h"
#include "cudamem/commands.h"
#include "cudamem/formats.h"
#include "cudamem/merged_findings.h"
#include "support/text.h"

namespace cudamem::tools {
namespace {

std::vector<Path> logsNamedBy(const Words& operands) {
  if (operands.empty()) throw Error("report needs a JSON log, or a folder of them");
  std::vector<Path> logs;
  for (const Path operand : operands) {
    const std::vector<Path> found = is_directory(operand) ? logsIn(operand) : std::vector{operand};
    if (found.empty()) throw Error("there is no .jsonl file in '" + operand.string() + "'");
    logs.insert(logs.end(), found.begin(), found.end());
  }
  return logs;
}

}  // namespace

int reportCommand(const Words& words) {
  auto [options, operands] =
      parseCommandArguments(words, {"--format", "--output", "-o"}, Operands::MixWithOptions);
  const Format& format = formatNamed(options.contains("--format") ? options["--format"] : "text");
  const Path output = options.contains("-o") ? options["-o"] : options["--output"];

  MergedFindings merged;
  const std::vector<Path> logs = logsNamedBy(operands);
  for (const Path& log : logs) {
    std::error_code missing;
    if (equivalent(log, output, missing)) throw Error("the output would overwrite " + log.string());
    merged.addLog(log);
  }

  const Results results{.findings = merged.takeFindings(), .problems = merged.problems()};
  if (!output.empty()) {
    format.writeFile(results, output);
  } else if (format.name == "text") {
    writeReports(results, std::cout, core::colourFor(STDOUT_FILENO));
  } else {
    format.write(results, std::cout);
  }
  if (!std::cout.flush()) throw Error("cannot write to standard output");
  for (const std::string& problem : results.problems) printNotice(problem);
  printNotice(core::counted(results.findings.size(), "finding") + " in " +
              core::counted(logs.size(), "log"));
  if (!results.findings.empty()) return kFindingStatus;
  return results.problems.empty() ? 0 : kBadLogStatus;
}

}  // namespace cudamem::tools
