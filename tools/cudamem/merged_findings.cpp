#include "cudamem/merged_findings.h"

#include <algorithm>
#include <sstream>

#include "core/finding_json.h"
#include "core/text.h"
#include "support/tool.h"

namespace cudamem::tools {
namespace {

// A file with this many bad lines is not a log.
constexpr size_t kMaxProblemsPerFile = 10;

}  // namespace

void MergedFindings::addLog(const Path& file) {
  std::istringstream lines;
  try {
    lines.str(readText(file));
  } catch (const Error& error) {
    problems_.emplace_back(error.what());
  }
  size_t number = 0;
  size_t badLines = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (core::trimmed(line).empty()) continue;
    try {
      add(core::fromJsonLine(line));
    } catch (const core::JsonError& error) {
      if (++badLines > kMaxProblemsPerFile) continue;
      problems_.push_back(file.string() + ":" + std::to_string(number) + ": " + error.what());
    }
  }
  if (badLines > kMaxProblemsPerFile) {
    problems_.push_back(file.string() + ": " + core::counted(badLines, "bad line") + " in all");
  }
}

void MergedFindings::add(core::Finding finding) {
  const auto [entry, isNew] = indexByIdentity_.emplace(core::identityOf(finding), findings_.size());
  if (isNew) {
    findings_.push_back(std::move(finding));
  } else {
    findings_[entry->second].count += finding.count;
  }
}

std::vector<Path> logsIn(const Path& folder) {
  std::vector<Path> logs;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".jsonl") logs.push_back(entry.path());
  }
  std::sort(logs.begin(), logs.end());
  return logs;
}

}  // namespace cudamem::tools
