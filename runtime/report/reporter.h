// Where every finding goes: merges repeats, prints the text report and writes the JSON log.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "report/finding.h"
#include "support/options.h"

namespace cudamem::core {

using FindingId = uint32_t;

struct Submission {
  enum class Outcome : uint8_t { New, Repeat, Suppressed };

  FindingId id;  // raiseCount ignores that of a suppressed finding.
  Outcome outcome;

  [[nodiscard]] bool isNew() const { return outcome == Outcome::New; }
};

// Thread-safe, and calls nothing outside core. A finding is on its way to disk when submit returns,
// so nothing has to be flushed before a crash. In a forked child it starts afresh, with no findings
// and with %p expanded again. Acting on `halt` and `exitcode` is left to the caller.
class Reporter {
 public:
  // Creates the `json` and `log` files if they are missing. One that cannot be written gets a
  // warning, and the findings go to standard error. A mistake in the `suppressions` file ends the
  // process with kUsageStatus.
  explicit Reporter(const Options& options);
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  // A repeat (see identityOf) adds its count to the first one's, and counts as a sighting.
  Submission submit(const Finding& finding);

  // Whether submit would drop it. Changes nothing.
  [[nodiscard]] bool suppresses(const Finding& finding) const;

  // Adds accesses that were counted after the finding was submitted. Updates the JSON log.
  void raiseCount(FindingId id, uint64_t moreAccesses);

  // Lists the buffer and the launch of `repeat` in the finding, if their places are new to it.
  void addSighting(FindingId id, const Finding& repeat);

  // Adds faulty accesses that left no record. The closing summary tells of them.
  void addLost(uint64_t accesses);

  // Prints "cudamem: <text>" where the reports go, for what is not a finding. Lines after the
  // first are indented.
  void notice(std::string_view text);

  [[nodiscard]] uint64_t distinctCount() const;
  // Repeats and lost accesses included, so it grows whenever something goes wrong again.
  [[nodiscard]] uint64_t totalCount() const;
  [[nodiscard]] uint64_t suppressedCount() const;
  // Distinct findings that the JSON log should have, and could not be given.
  [[nodiscard]] uint64_t unloggedCount() const;

  // The reports of the findings that are new, or were seen again, since the last call.
  std::string takeNews();

  // "cudamem: 1 finding in 3 launches", after the counts that grew since they were printed. Prints
  // nothing without a finding, or if there is nothing new since the last call.
  void printSummary(uint64_t launches);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cudamem::core
