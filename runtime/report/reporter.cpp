#include "report/reporter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <limits>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "report/finding_json.h"
#include "report/report_text.h"
#include "report/report_wording.h"
#include "report/suppressions.h"
#include "support/diagnostics.h"
#include "support/format.h"
#include "support/log_file.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

// How many forks lie between the first process and this one.
uint32_t forkDepth() {
  static std::atomic<uint32_t> depth{0};
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

uint64_t saturatingSum(uint64_t a, uint64_t b) {
  return a + std::min(b, std::numeric_limits<uint64_t>::max() - a);
}

struct Settings {
  std::string json;
  std::string log;
  std::filesystem::path directory;  // Where the program started: it may move before a finding.
  uint32_t maxReports;

  [[nodiscard]] std::optional<LogFile> open(const std::string& pattern, const char* option) const {
    if (pattern.empty()) return std::nullopt;
    return LogFile(directory / expandPath(pattern), option);
  }
};

// The findings of one process.
class Ledger {
 public:
  explicit Ledger(const Settings& settings)
      : json_(settings.open(settings.json, "json")),
        log_(settings.open(settings.log, "log")),
        maxReports_(settings.maxReports) {}

  [[nodiscard]] bool isInherited() const { return forkDepth_ != forkDepth(); }

  // An empty log tells a clean run from none, and a bad path shows before the run and not after.
  void createFiles() {
    if (json_) json_->append("");
    if (log_) log_->append("");
  }

  Submission submit(const Finding& finding) {
    const std::scoped_lock lock(mutex_);
    const auto [known, isNew] = ids_.try_emplace(identityOf(finding), entries_.size());
    if (!isNew) {
      raise(entries_[known->second], finding.count);
      list(entries_[known->second], finding);
      return {known->second, Submission::Outcome::Repeat};
    }
    entries_.push_back(publish(finding));
    ++distinct;
    total = saturatingSum(total, finding.count);
    return {known->second, Submission::Outcome::New};
  }

  void raiseCount(FindingId id, uint64_t more) {
    const std::scoped_lock lock(mutex_);
    if (id < entries_.size()) raise(entries_[id], more);
  }

  void addSighting(FindingId id, const Finding& repeat) {
    const std::scoped_lock lock(mutex_);
    if (id < entries_.size()) list(entries_[id], repeat);
  }

  void addLost(uint64_t accesses) {
    const std::scoped_lock lock(mutex_);
    lost_ = saturatingSum(lost_, accesses);
    total = saturatingSum(total, accesses);
  }

  void notice(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    printNotice(text);
  }

  std::string takeNews() {
    const std::scoped_lock lock(mutex_);
    std::string text;
    for (Entry& entry : entries_) {
      if (std::exchange(entry.takenCount, entry.finding.count) != entry.finding.count)
        text += renderFinding(entry.finding, Colour::Off);
    }
    return text;
  }

  void printSummary(uint64_t launches) {
    const std::scoped_lock lock(mutex_);
    if (total == summarisedTotal_ && distinct == summarisedDistinct_) return;
    summarisedTotal_ = total;
    summarisedDistinct_ = distinct;
    uint64_t hidden = 0;
    for (Entry& entry : entries_) {
      if (!entry.printedCount) {
        ++hidden;
      } else if (entry.printedCount != entry.finding.count) {
        printNotice(fmt::format("{} was seen {} times in all", entry.label, entry.finding.count));
        entry.printedCount = entry.finding.count;
      }
    }
    if (lost_ != 0) {
      printNotice(fmt::format("no room to record {}; mend the findings above and run again",
                              counted(lost_, "more faulty access")));
    }
    std::string line = counted(distinct, "finding");
    if (launches != 0) line += " in " + counted(launches, "launch");
    if (hidden != 0) line += fmt::format("; {} not shown (max_reports={})", hidden, maxReports_);
    printNotice(line);
  }

  // Read without the lock.
  std::atomic<uint64_t> distinct{0};
  std::atomic<uint64_t> total{0};
  std::atomic<uint64_t> suppressed{0};
  std::atomic<uint64_t> unlogged{0};

 private:
  struct Entry {
    Finding finding;
    std::optional<uint64_t> printedCount;
    std::string label;
    std::optional<uint64_t> jsonEnd;
    uint64_t takenCount = 0;
  };

  Entry publish(const Finding& finding) {
    Entry entry{.finding = finding};
    if (json_) entry.jsonEnd = json_->append(toJsonLine(finding));
    const bool missedJson = json_ && !entry.jsonEnd;
    if (missedJson) ++unlogged;
    if (entries_.size() >= maxReports_ && !missedJson) return entry;

    const bool isLogged = log_ && log_->append(renderFinding(finding, Colour::Off));
    if (!isLogged || missedJson) {
      writeAll(STDERR_FILENO, renderFinding(finding, colourFor(STDERR_FILENO)));
    }
    entry.printedCount = finding.count;
    entry.label = fmt::format("the {}", nameOf(finding.kind));
    if (finding.access && finding.kind != Kind::UninitializedRead) {
      entry.label += fmt::format(" {}", nameOf(*finding.access));
    }
    if (const Frame* place = userFrame(finding.stack)) entry.label += " at " + fileAndLine(*place);
    return entry;
  }

  void raise(Entry& entry, uint64_t more) {
    if (more == 0) return;
    const uint64_t count = saturatingSum(entry.finding.count, more);
    if (entry.jsonEnd)
      json_->replace(*entry.jsonEnd, countTail(entry.finding.count), countTail(count));
    entry.finding.count = count;
    total = saturatingSum(total, more);
  }

  void list(Entry& entry, const Finding& repeat) {
    Finding& finding = entry.finding;
    if (!core::addSighting(finding, {repeat.allocation, repeat.launch})) return;
    if (entry.printedCount) {
      printNotice(entry.label + " is " + renderSighting(finding, finding.others.back()));
    }
    // A line cannot grow in a file that others append to, and a pipe cannot be amended at all.
    if (entry.jsonEnd.value_or(0) == 0) return;
    Finding before = finding;
    before.others.pop_back();
    const std::string oldLine = toJsonLine(before);
    if (const std::optional<uint64_t> end = json_->append(toJsonLine(finding))) {
      json_->replace(*entry.jsonEnd, oldLine, std::string(oldLine.size(), ' '));
      entry.jsonEnd = end;
    }
  }

  void printNotice(std::string_view text) {
    if (log_ && log_->append(renderNotice(text, Colour::Off))) return;
    writeAll(STDERR_FILENO, renderNotice(text, colourFor(STDERR_FILENO)));
  }

  const uint32_t forkDepth_ = forkDepth();
  std::mutex mutex_;
  std::optional<LogFile> json_;
  std::optional<LogFile> log_;
  uint32_t maxReports_;
  std::unordered_map<std::string, FindingId> ids_;
  std::vector<Entry> entries_;
  uint64_t lost_ = 0;
  uint64_t summarisedTotal_ = 0;
  uint64_t summarisedDistinct_ = 0;
};

Suppressions loadSuppressions(const std::string& path) {
  try {
    return path.empty() ? Suppressions() : Suppressions::fromFile(path);
  } catch (const TextFileError& error) {
    fatal(kUsageStatus, error.what());
  }
}

std::filesystem::path workingDirectory() {
  std::error_code error;
  return std::filesystem::current_path(error);
}

}  // namespace

class Reporter::Impl {
 public:
  explicit Impl(const Options& options)
      : suppressions(loadSuppressions(options.suppressions)),
        settings_{options.json, options.log, workingDirectory(), options.max_reports},
        ledger_(new Ledger(settings_)) {
    ledger().createFiles();
  }
  ~Impl() { delete &ledger(); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // The parent's ledger is left alone, since another of its threads may have been inside it.
  Ledger& ledger() {
    Ledger* current = ledger_.load();
    if (!current->isInherited()) return *current;
    auto fresh = std::make_unique<Ledger>(settings_);
    return ledger_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
  }

  const Suppressions suppressions;

 private:
  Settings settings_;
  std::atomic<Ledger*> ledger_;
};

Reporter::Reporter(const Options& options) : impl_(std::make_unique<Impl>(options)) {}
Reporter::~Reporter() = default;

Submission Reporter::submit(const Finding& finding) {
  if (!suppresses(finding)) return impl_->ledger().submit(finding);
  ++impl_->ledger().suppressed;
  return {std::numeric_limits<FindingId>::max(), Submission::Outcome::Suppressed};
}

bool Reporter::suppresses(const Finding& finding) const {
  return impl_->suppressions.match(finding);
}

void Reporter::raiseCount(FindingId id, uint64_t moreAccesses) {
  impl_->ledger().raiseCount(id, moreAccesses);
}

void Reporter::addSighting(FindingId id, const Finding& repeat) {
  impl_->ledger().addSighting(id, repeat);
}

void Reporter::addLost(uint64_t accesses) { impl_->ledger().addLost(accesses); }
void Reporter::notice(std::string_view text) { impl_->ledger().notice(text); }
uint64_t Reporter::distinctCount() const { return impl_->ledger().distinct; }
uint64_t Reporter::totalCount() const { return impl_->ledger().total; }
uint64_t Reporter::suppressedCount() const { return impl_->ledger().suppressed; }
uint64_t Reporter::unloggedCount() const { return impl_->ledger().unlogged; }
std::string Reporter::takeNews() { return impl_->ledger().takeNews(); }
void Reporter::printSummary(uint64_t launches) { impl_->ledger().printSummary(launches); }

}  // namespace cudamem::core
