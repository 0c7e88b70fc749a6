#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "support/diagnostics.h"
#include "support/format.h"
#include "support/options.h"

namespace cudamem::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string errorOf(std::string_view text) {
  try {
    parseOptions(text);
  } catch (const OptionError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Options, HaveTheDocumentedDefaults) {
  const Options options = parseOptions(" ,: ");
  EXPECT_EQ(options.backend, BackendChoice::Auto);
  EXPECT_EQ(options.exitcode, 66);
  EXPECT_EQ(options.max_reports, 20U);
  EXPECT_EQ(options.quarantine_mb, 256U);
  EXPECT_EQ(options.api_errors, ApiErrors::Unchecked);
  EXPECT_TRUE(options.origin);
  EXPECT_FALSE(options.halt);
  EXPECT_TRUE(options.kernels.empty());
}

TEST(Options, TakeAnySeparatorAndTheLastSettingWins) {
  const Options options =
      parseOptions("halt=1:backend=cpu,hang_s=0.5 exitcode=3\r\nexitcode=4 log=");
  EXPECT_TRUE(options.halt);
  EXPECT_EQ(options.backend, BackendChoice::Cpu);
  EXPECT_EQ(options.hang_s.count(), 0.5);
  EXPECT_EQ(options.exitcode, 4);
  EXPECT_EQ(options.log, "");
}

TEST(Options, QuotedValuesKeepSeparators) {
  const Options options = parseOptions(R"(json="a b,c.json":kernels='^ns::fill')");
  EXPECT_EQ(options.json, "a b,c.json");
  EXPECT_TRUE(options.kernels.matches("ns::fill(int*)"));
  EXPECT_FALSE(options.kernels.matches("other::ns::fill(int*)"));
}

TEST(Options, AnyValueSurvivesFormatting) {
  for (const std::string value : {"", "it's \"so\": a=b, c", "''", "line\nbreak"}) {
    EXPECT_EQ(parseOptions(formatOption("json", value) + ":halt=1").json, value);
  }
}

TEST(Options, MistakesNameTheNearestValidWord) {
  EXPECT_EQ(errorOf("max_report=3"), "unknown option 'max_report'; did you mean 'max_reports'?");
  EXPECT_THAT(errorOf("detect_leaks=1"), HasSubstr("did you mean 'leaks'?"));
  EXPECT_THAT(errorOf("hlat=1"), HasSubstr("did you mean 'halt'?"));
  EXPECT_THAT(errorOf("backend=CPU"), AllOf(HasSubstr("'CPU'"), HasSubstr("did you mean 'cpu'?")));
  EXPECT_THAT(errorOf("kernels=ns::fill"), HasSubstr("needs quotes"));
  EXPECT_THAT(errorOf("halt"), HasSubstr("'halt' needs a value"));
  EXPECT_THAT(errorOf("json='x"), HasSubstr("no closing quote"));
  EXPECT_THAT(errorOf("json='x'y"), HasSubstr("'y' follows"));
  EXPECT_THAT(errorOf("\x1b[2J=1"), HasSubstr("'\\x1b[2J'"));
}

TEST(Options, ValuesOutOfRangeAreRefused) {
  EXPECT_EQ(errorOf("exitcode=256"),
            "bad value '256' for 'exitcode': expected a whole number from 0 to 255");
  for (const char* text : {"max_reports=-1", "max_reports=4294967296", "max_reports=2x", "halt=2",
                           "halt=", "hang_s=-1", "hang_s=nan", "hang_s=inf", "kernels=("}) {
    EXPECT_THAT(errorOf(text), HasSubstr("bad value")) << text;
  }
}

TEST(OptionsDeathTest, AMistakeInTheEnvironmentStopsTheProgram) {
  const auto start = [] {
    setenv("CUDAMEM_OPTIONS", "snyc=1", 1);
    optionsFromEnvironment();
  };
  EXPECT_EXIT(start(), testing::ExitedWithCode(kUsageStatus),
              "cudamem: error: CUDAMEM_OPTIONS: unknown option 'snyc'; did you mean 'sync'");
}

TEST(Options, TheManualHasEveryRowOfTheHelp) {
  std::stringstream manual;
  manual << std::ifstream(CUDAMEM_DOCS_DIR "/options.md").rdbuf();
  std::string plain = manual.str();
  std::erase(plain, '`');

  std::istringstream help(optionsHelp());
  std::string name;
  std::string value;
  std::string meaning;
  std::getline(help, meaning);
  int rows = 0;
  for (; help >> name >> value && std::getline(help >> std::ws, meaning); ++rows) {
    EXPECT_THAT(plain, HasSubstr(fmt::format("| {} | {} | {} |", name, value, meaning)));
  }
  EXPECT_GE(rows, 20);
}

}  // namespace
}  // namespace cudamem::core
