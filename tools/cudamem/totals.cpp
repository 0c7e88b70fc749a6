#include "cudamem/totals.h"

#include <nlohmann/json.hpp>

#include "report/report_wording.h"
#include "support/text.h"

namespace cudamem::tools {
namespace {

constexpr size_t kNamesPerReason = 5;
constexpr size_t kLongestName = 60;

}  // namespace

Totals readTotals(const Path& file) {
  Totals totals;
  if (!exists(file)) return totals;
  for (const std::string& line : split(readText(file), '\n')) {
    const auto object = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!object.is_object()) continue;
    ++totals.processes;
    totals.checkedLaunches += object.value("checked_launches", uint64_t{0});
    totals.uncheckedLaunches += object.value("unchecked_launches", uint64_t{0});
    totals.unloggedFindings += object.value("unlogged_findings", uint64_t{0});
    totals.hasCheckedTensors |= object.value("checked_tensors", false);
    for (const nlohmann::json& kernel : object.value("kernels", nlohmann::json::array())) {
      const std::string name = kernel.value("name", "");
      totals.kernels.insert(name);
      if (const uint64_t launches = kernel.value("unchecked_launches", uint64_t{0})) {
        totals.unchecked[kernel.value("reason", "")][name] += launches;
      }
    }
  }
  return totals;
}

Words summaryOf(const Totals& totals, uint64_t findings) {
  Words lines;
  std::set<std::string> unchecked;
  for (const auto& [reason, kernels] : totals.unchecked) {
    std::set<std::string> names;
    uint64_t launches = 0;
    for (const auto& [name, count] : kernels) {
      unchecked.insert(name);
      names.insert(core::shortName(name).substr(0, kLongestName));
      launches += count;
    }
    Words shown(names.begin(), names.end());
    if (shown.size() > kNamesPerReason) {
      shown.resize(kNamesPerReason);
      shown.emplace_back("...");
    }
    lines.push_back("unchecked: " + core::counted(launches, "launch") + " of " +
                    core::counted(kernels.size(), "kernel") + " (" + join(shown, ", ") +
                    "): " + reason);
  }
  std::string sums = core::counted(findings + totals.unloggedFindings, "finding") + " in " +
                     core::counted(totals.checkedLaunches, "checked launch") + " by " +
                     core::counted(totals.processes, "process") + "; " +
                     std::to_string(totals.kernels.size() - unchecked.size()) + " of " +
                     core::counted(totals.kernels.size(), "kernel") + " checked";
  if (totals.uncheckedLaunches != 0)
    sums += "; " + core::counted(totals.uncheckedLaunches, "launch") + " ran unchecked";
  if (totals.checkedLaunches == 0 && totals.hasCheckedTensors)
    lines.emplace_back("no kernel was checked, only the copies of tensors and the other calls");
  lines.push_back(sums);
  return lines;
}

}  // namespace cudamem::tools
