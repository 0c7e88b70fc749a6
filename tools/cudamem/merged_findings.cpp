#include "cudamem/merged_findings.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>
#include <memory>

#include "common/tool.h"
#include "report/finding_json.h"
#include "support/text.h"
#include "support/text_file.h"

namespace cudamem::tools {
namespace {

// A file with this many bad lines is not a log.
constexpr size_t kMaxProblemsPerFile = 10;
constexpr std::streamsize kLongestLineBytes = 16 << 20;

// Gives the lines of a file, and never holds more than the limit.
class LineReader {
 public:
  explicit LineReader(const Path& file) : stream_(file, std::ios::binary) {}

  // Nothing at the end of the file. Throws JsonError for a line that is too long, having passed it.
  std::optional<std::string_view> next() {
    if (!stream_.good()) return std::nullopt;
    stream_.getline(line_.get(), kLongestLineBytes + 1);
    if (stream_.good()) return std::string_view(line_.get(), stream_.gcount() - 1);
    if (stream_.eof() || stream_.bad()) return std::string_view(line_.get(), stream_.gcount());
    stream_.clear();
    stream_.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    throw core::JsonError("the line is longer than 16 MiB");
  }

  [[nodiscard]] bool hasFailed() const { return !stream_.is_open() || stream_.bad(); }

 private:
  std::ifstream stream_;
  std::unique_ptr<char[]> line_ = std::make_unique_for_overwrite<char[]>(kLongestLineBytes + 1);
};

// Without a byte order mark. Throws TextFileError for an encoding that we do not read.
std::string_view asFirstLine(const Path& file, std::string_view line) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  // Further on, zero bytes are damage, as a crash leaves it.
  if (!line.starts_with(std::string(2, '\0')))
    core::requireNarrowText(file.string(), line.substr(0, 2));
  return line.starts_with(kMark) ? line.substr(kMark.size()) : line;
}

}  // namespace

void MergedFindings::addLog(const Path& file) {
  LineReader lines(file);
  size_t badLines = 0;
  for (size_t number = 1;; ++number) {
    try {
      std::optional<std::string_view> line = lines.next();
      if (!line) break;
      if (number == 1) line = asFirstLine(file, *line);
      if (!core::trimmed(*line).empty()) add(core::fromJsonLine(*line));
    } catch (const core::TextFileError& error) {
      problems_.emplace_back(error.what());
      return;
    } catch (const core::JsonError& error) {
      if (++badLines > kMaxProblemsPerFile) continue;
      problems_.push_back(file.string() + ":" + std::to_string(number) + ": " + error.what());
    }
  }
  if (lines.hasFailed()) {
    problems_.push_back("cannot read '" + file.string() +
                        "': " + std::generic_category().message(errno));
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
    core::Finding& first = findings_[entry->second];
    first.count += finding.count;
    core::addSighting(first, {finding.allocation, finding.launch});
    for (const core::Sighting& other : finding.others) core::addSighting(first, other);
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
