#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "report/finding_json.h"
#include "report/reporter.h"
#include "support/log_file.h"
#include "unit/report/sample_finding.h"

namespace cudamem::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class ReporterTest : public FileTest {
 protected:
  Options options(const std::string& more = "") {
    return parseOptions(formatOption("json", path("json")) + ":" +
                        formatOption("log", path("log")) + ":" + more);
  }

  std::vector<uint64_t> loggedCounts(const std::string& name = "json") {
    std::vector<uint64_t> counts;
    std::istringstream lines(read(name));
    for (std::string line; std::getline(lines, line);) counts.push_back(fromJsonLine(line).count);
    return counts;
  }
};

TEST_F(ReporterTest, IsSilentWithoutFindings) {
  Reporter reporter(options());
  reporter.printSummary(3);
  EXPECT_TRUE(std::filesystem::exists(path("json")));
  EXPECT_EQ(read("json") + read("log"), "");
}

TEST_F(ReporterTest, MergesRepeatsAndUpdatesTheirCountInPlace) {
  Reporter reporter(options());
  const Submission first = reporter.submit(sampleFinding(17));
  EXPECT_TRUE(first.isNew());
  EXPECT_TRUE(reporter.submit(sampleFinding(18)).isNew());
  Finding repeat = sampleFinding(17);
  repeat.thread = Dim3{1, 1, 1};
  EXPECT_EQ(reporter.submit(repeat).outcome, Submission::Outcome::Repeat);
  reporter.raiseCount(first.id, 1'000'000'000'000);
  EXPECT_THAT(loggedCounts(), ElementsAre(1'000'000'000'048, 24));
  EXPECT_EQ(reporter.distinctCount(), 2U);
  EXPECT_EQ(reporter.totalCount(), 1'000'000'000'072U);

  reporter.printSummary(1);
  reporter.printSummary(1);
  EXPECT_THAT(read("log"),
              EndsWith("cudamem: the out-of-bounds write at /src/demo.cu:17 was seen "
                       "1000000000048 times in all\ncudamem: 2 findings in 1 launch\n"));
}

TEST_F(ReporterTest, AnotherAccessOrKernelIsAnotherFinding) {
  Reporter reporter(options());
  Finding finding = sampleFinding();
  reporter.submit(finding);
  finding.access = abi::AccessKind::Read;
  EXPECT_TRUE(reporter.submit(finding).isNew());
  finding.kernel = "other()";
  EXPECT_TRUE(reporter.submit(finding).isNew());
}

TEST_F(ReporterTest, FindingsBeyondMaxReportsGoOnlyToJson) {
  Reporter reporter(options("max_reports=1"));
  reporter.submit(sampleFinding(17));
  reporter.submit(sampleFinding(18));
  reporter.addLost(7);
  reporter.printSummary(2);
  EXPECT_EQ(loggedCounts().size(), 2U);
  EXPECT_THAT(read("log"), AllOf(Not(HasSubstr(":18")), HasSubstr("7 more faulty accesses"),
                                 HasSubstr("2 findings in 2 launches; 1 not shown")));
}

TEST_F(ReporterTest, ThreadsAndReportersShareAFile) {
  Reporter one(options());
  Reporter two(options());
  const auto work = [](Reporter* reporter) {
    for (uint32_t line = 1; line <= 50; ++line) reporter->submit(sampleFinding(line));
  };
  std::thread threads[] = {std::thread(work, &one), std::thread(work, &one),
                           std::thread(work, &two), std::thread(work, &two)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(loggedCounts(), std::vector<uint64_t>(100, 48));
}

TEST_F(ReporterTest, LeavesAReplacedLogAlone) {
  Reporter reporter(options());
  const FindingId id = reporter.submit(sampleFinding()).id;
  write("json", std::string(5000, 'x'));
  reporter.raiseCount(id, 1);
  EXPECT_EQ(read("json"), std::string(5000, 'x'));
}

TEST_F(ReporterTest, AForkedChildStartsAfreshUnderItsOwnId) {
  Reporter reporter(options(formatOption("json", path("%p"))));
  reporter.submit(sampleFinding());
  const pid_t child = fork();
  if (child == 0) _exit(reporter.distinctCount() == 0 && reporter.submit(sampleFinding()).isNew());
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 1);
  EXPECT_THAT(loggedCounts(std::to_string(child)), ElementsAre(24));
  EXPECT_THAT(loggedCounts(std::to_string(getpid())), ElementsAre(24));
}

TEST_F(ReporterTest, AnUnwritableLogSendsFindingsToStandardError) {
  for (const char* option : {"json", "log"}) {
    testing::internal::CaptureStderr();
    Reporter(options(formatOption(option, path("missing/file")))).submit(sampleFinding());
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                AllOf(HasSubstr("missing/file: No such file"), HasSubstr("demo.cu:17:12")));
  }
}

TEST_F(ReporterTest, AFullLogKeepsWholeLines) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{1500, 1500};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    close(STDERR_FILENO);
    Reporter reporter(options());
    reporter.submit(sampleFinding(1));
    reporter.submit(sampleFinding(2));
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  EXPECT_THAT(loggedCounts(), ElementsAre(24));
}

TEST(LogPath, ExpandsRankAndPercent) {
  setenv("OMPI_COMM_WORLD_RANK", "12", 1);
  EXPECT_EQ(expandPath("r%r-%%p-%x%"), "r12-%p-%x%");
  unsetenv("OMPI_COMM_WORLD_RANK");
}

}  // namespace
}  // namespace cudamem::core
