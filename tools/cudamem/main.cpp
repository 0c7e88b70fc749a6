// The `cudamem` command.

#include <iostream>

#include "common/tool.h"
#include "cudamem/commands.h"
#include "support/diagnostics.h"
#include "support/text.h"

namespace cudamem::tools {
namespace {

constexpr char kHelp[] = R"(usage: cudamem run [OPTIONS] -- COMMAND...
       cudamem instrument FILE -o OUT
       cudamem report [--format text|json|junit|sarif] [-o FILE] LOG_OR_FOLDER...
       cudamem doctor
       cudamem --help | --version

run      Runs a program or a test suite, checks every kernel that has PTX or was built with the flag,
         and prints the findings of all its processes once.
           --no-rewrite     check only code that was built with the flag
           --options TEXT   added to CUDAMEM_OPTIONS (help=1 makes a checked program list them)
           --sarif FILE, --junit FILE, --json FILE   also write the findings there
           --log-dir DIR    keep each process's log in DIR, which all nodes of a job must see
instrument  Rewrites a PTX file as run would, and says which accesses it cannot check.
report   Merges the logs that CUDAMEM_OPTIONS=json=FILE leaves.
doctor   Says what is installed, and how to mend what is missing.

Exit status: 66 for a finding; else a failed command's own; 67 if nothing was checked; 65 for a log
or PTX that cannot be read; 64 for a mistake in the arguments.
)";

int dispatch(const Words& words) {
  if (words.empty()) throw Error("a command is needed; see cudamem --help");
  const std::string& name = words.front();
  const Words rest(words.begin() + 1, words.end());
  const std::string& request = name.starts_with('-') || rest.empty() ? name : rest.front();
  if (request == "--help" || request == "-h") {
    std::cout << kHelp;
    return 0;
  }
  if (request == "--version") {
    std::cout << "cudamem " << version() << '\n';
    return 0;
  }
  if (name == "run") return runCommand(rest);
  if (name == "instrument") return instrumentCommand(rest);
  if (name == "report") return reportCommand(rest);
  if (name == "doctor") return doctorCommand(rest);
  throw Error("unknown command '" + core::printable(name) +
              "'; use run, instrument, report or doctor");
}

}  // namespace
}  // namespace cudamem::tools

int main(int argc, char** argv) {
  return cudamem::tools::runTool("cudamem", argc, argv, cudamem::tools::dispatch,
                                 cudamem::core::kUsageStatus);
}
