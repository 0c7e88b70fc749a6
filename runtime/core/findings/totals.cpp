#include "core/findings/totals.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <string>

#include "report/report_wording.h"
#include "report/site_table.h"
#include "support/diagnostics.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

std::string launches(uint64_t count) {
  return std::to_string(count) + (count == 1 ? " launch" : " launches");
}

// One write, so that processes can share the file.
void appendSummary(const std::string& path, const nlohmann::json& totals) {
  const std::string line =
      totals.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0 || write(file, line.data(), line.size()) != static_cast<ssize_t>(line.size())) {
    warn("cannot write the summary to " + path);
  }
  if (file >= 0) close(file);
}

}  // namespace

void publishTotals(const Options& options, Sight sight, const LaunchLog& log, Reporter& reporter) {
  uint64_t checked = 0;
  uint64_t unchecked = 0;
  std::string gaps;
  std::string passedOver;  // One kernel that `kernels` does not match.
  bool isAnySelected = false;
  nlohmann::json kernels = nlohmann::json::array();
  log.forEachKernel([&](const KernelFacts& kernel) {
    checked += kernel.checkedLaunches;
    unchecked += kernel.uncheckedLaunches;
    isAnySelected |= kernel.isSelected;
    if (kernel.isPassedOver) passedOver = kernel.name;
    if (!options.summary.empty() && kernel.checkedLaunches + kernel.uncheckedLaunches != 0) {
      kernels.push_back({{"name", demangle(kernel.name)},
                         {"unchecked_launches", kernel.uncheckedLaunches.load()},
                         {"reason", kernel.whyUnchecked.load()}});
    }
    if (!options.stats) return;
    const std::string name = shortName(demangle(kernel.name));
    if (kernel.uncheckedLaunches != 0) {
      gaps += "\n" + launches(kernel.uncheckedLaunches) + " of " + name + ": " +
              kernel.whyUnchecked.load();
    }
    if (kernel.checkedLaunches != 0 && kernel.info.uncheckedAccesses != 0) {
      gaps += "\n" + name + " has " + counted(kernel.info.uncheckedAccesses, "instruction") +
              " that cannot be checked";
    }
  });

  if (!isAnySelected && !passedOver.empty()) {
    reporter.notice(formatOption("kernels", options.kernels.text) +
                    " matches none of the kernels that ran, such as " +
                    shortName(demangle(passedOver)) + ", so none was checked");
  }
  if (options.stats) {
    const char* unseen = "\nkernels that unchecked code launches on its own are not counted";
    reporter.notice(launches(checked) + " checked, " + std::to_string(unchecked) + " unchecked" +
                    gaps + (sight.seesEveryLaunch ? "" : unseen));
  }
  reporter.printSummary(log.count());
  if (!options.summary.empty()) {
    appendSummary(options.summary, {{"pid", getpid()},
                                    {"checked_launches", checked},
                                    {"unchecked_launches", unchecked},
                                    {"checked_tensors", sight.seesTensors},
                                    {"unlogged_findings", reporter.unloggedCount()},
                                    {"kernels", kernels}});
  }
}

}  // namespace cudamem::core
