// cudamem run: runs a command, and sums up what all its processes found.

#include <unistd.h>

#include <iostream>

#include "common/process.h"
#include "common/tool.h"
#include "cudamem/commands.h"
#include "cudamem/formats.h"
#include "cudamem/merged_findings.h"
#include "cudamem/route.h"
#include "cudamem/totals.h"
#include "support/options.h"
#include "support/text.h"

namespace cudamem::tools {
namespace {

constexpr char kTotalsFile[] = "totals";

// Old logs would pass for this run's.
Path prepareLogFolder(const Path& folder) {
  create_directories(folder);
  if (!is_empty(folder)) throw Error("the log folder '" + folder.string() + "' is not empty");
  return absolute(folder);
}

// The `json` option would read a % in the folder's name as the start of a code.
std::string withPercentsDoubled(const Path& folder) {
  std::string text;
  for (const char c : folder.string()) text.append(c == '%' ? 2 : 1, c);
  return text;
}

std::string optionsForChildren(const std::string& userOptions, const Path& logFolder) {
  const Path folder = withPercentsDoubled(logFolder);
  // Each finding is printed once, at the end, unless the user sets max_reports.
  const std::string text = join({"max_reports=0", environmentValue("CUDAMEM_OPTIONS"), userOptions,
                                 core::formatOption("json", (folder / "%r.%p.jsonl").string()),
                                 core::formatOption("summary", (logFolder / kTotalsFile).string())},
                                " ");
  return core::independentOfFolder(text);  // A mistake shows now, and not in every test.
}

// A program that launches no kernel has still had all its calls checked. So has one that only uses
// a framework, whose own kernels no build of the user's could open.
bool isVacuous(const Totals& totals, const Route& route) {
  const bool launchedNothing =
      route.seesEveryLaunch && totals.processes != 0 && totals.uncheckedLaunches == 0;
  return totals.checkedLaunches == 0 && !launchedNothing && !totals.hasCheckedTensors;
}

}  // namespace

int runCommand(const Words& words) {
  auto [options, command] =
      parseCommandArguments(words, {"--options", "--log-dir", "--json", "--junit", "--sarif"},
                            Operands::EndTheOptions, {"--no-rewrite"});
  if (command.empty()) throw Error("run needs a command: cudamem run -- ctest");

  const ScratchFolder scratch;
  const Path logFolder =
      options.contains("--log-dir") ? prepareLogFolder(options["--log-dir"]) : scratch.path();
  const std::string childOptions = optionsForChildren(options["--options"], logFolder);
  std::map<std::string, Path> outputs;
  for (const std::string format : {"json", "junit", "sarif"}) {
    if (!options.contains("--" + format)) continue;
    outputs[format] = options["--" + format];
    writeText(outputs[format], "");  // Fails before the tests have run, not after.
  }

  Route route = chooseRoute(!options.contains("--no-rewrite"));
  printNotice(route.description);
  route.environment["CUDAMEM_OPTIONS"] = childOptions;
  const Ending ending = run({.words = command, .environment = route.environment});

  MergedFindings merged;
  for (const Path& log : logsIn(logFolder)) merged.addLog(log);
  const Totals totals = readTotals(logFolder / kTotalsFile);
  Results results{.findings = merged.takeFindings(), .problems = merged.problems()};
  int status = kFindingStatus;
  if (totals.unloggedFindings != 0) {
    results.problems.push_back(core::counted(totals.unloggedFindings, "finding") +
                               " could not be logged; see the command's own output");
  } else if (results.findings.empty()) {
    status = results.problems.empty() ? 0 : kBadLogStatus;
    if (isVacuous(totals, route)) {
      status = kNothingCheckedStatus;
      results.problems.emplace_back(
          "no checked kernel ran, so nothing was checked. Build with PTX or with "
          "-fsanitize-cudamem, and make sure that the tests get this environment.");
    }
    if (!ending.succeeded()) {
      status = ending.status;
      results.problems.push_back("the command failed with status " + std::to_string(status));
    }
  }

  writeReports(results, std::cerr, core::colourFor(STDERR_FILENO));
  for (const std::string& problem : results.problems) printNotice(problem);
  for (const std::string& line : summaryOf(totals, results.findings.size())) printNotice(line);
  for (const auto& [format, file] : outputs) formatNamed(format).writeFile(results, file);
  return status;
}

}  // namespace cudamem::tools
