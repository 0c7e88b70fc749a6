#include <gmock/gmock.h>

#include "report/reporter.h"
#include "report/suppressions.h"
#include "unit/report/sample_finding.h"

namespace cudamem::core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

bool suppresses(std::string_view line) {
  Suppressions suppressions;
  suppressions.add(line);
  return suppressions.match(sampleFinding());
}

TEST(Suppressions, MatchKernelFunctionFileOrLine) {
  for (const char* line : {"out-of-bounds:fill", "out-of-bounds:^fill_even$", "*:/src/*.cu$",
                           "out-of-bounds:even(int*, int)", "out-of-bounds:demo.cu:17",
                           "out-of-bounds : * # all of them"}) {
    EXPECT_TRUE(suppresses(line)) << line;
  }
  for (const char* line : {"leak:fill", "out-of-bounds:^even", "out-of-bounds:fill$",
                           "out-of-bounds:demo.cu:1", "out-of-bounds:main", "*:even*fill"}) {
    EXPECT_FALSE(suppresses(line)) << line;
  }
}

TEST(Suppressions, MatchWholeNamesOfAPath) {
  const auto hides = [](const std::string& pattern) {
    Suppressions suppressions;
    suppressions.add("*:" + pattern);
    return suppressions.match({.stack = {{"/home/reduce_app/lib/three.cu", "kernel", 2, 38}}});
  };
  for (const char* pattern :
       {"reduce_app", "reduce_app/", "three", ".cu", "reduce*/three.cu", "./three.cu:2",
        "three.cu:2:38", "../lib/three.cu", "^/home/*", "/lib/"}) {
    EXPECT_TRUE(hides(pattern)) << pattern;
  }
  for (const char* pattern :
       {"reduce", "ree.cu", "three.c", "three.cu:2:3", "three.cu:38", "^lib", "lib:2"}) {
    EXPECT_FALSE(hides(pattern)) << pattern;
  }
}

using UserFiles = FileTest;

TEST_F(UserFiles, ASuppressedFindingIsOnlyCounted) {
  const std::string file = write("s", "\xef\xbb\xbf# old\r\n\r\n  out-of-bounds:demo.cu:17 \r\n");
  Reporter reporter(parseOptions(formatOption("suppressions", file)));
  EXPECT_EQ(reporter.submit(sampleFinding(17)).outcome, Submission::Outcome::Suppressed);
  EXPECT_FALSE(reporter.suppresses(sampleFinding(170)));
  EXPECT_EQ(reporter.totalCount(), 0U);
  EXPECT_EQ(reporter.suppressedCount(), 1U);
}

TEST_F(UserFiles, AMistakeNamesItsLine) {
  EXPECT_THAT(
      [&] { Suppressions::fromFile(write("s", "leak:a\n\nlaek:b")); },
      ThrowsMessage<TextFileError>(HasSubstr("s:3: unknown kind 'laek'; did you mean 'leak'")));
  EXPECT_THAT([&] { Suppressions::fromFile(write("s", "leak:\n")); },
              ThrowsMessage<TextFileError>(HasSubstr("s:1: expected kind:pattern")));
  EXPECT_THAT([&] { Suppressions::fromFile(path("")); },
              ThrowsMessage<TextFileError>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { parseOptions(formatOption("include", write("o", "halt=1\nsync=2\n"))); },
              ThrowsMessage<OptionError>(HasSubstr("o:2: bad value '2' for 'sync'")));
  EXPECT_THAT([&] { parseOptions(formatOption("include", write("o", "include=" + path("o")))); },
              ThrowsMessage<OptionError>(HasSubstr("include each other")));
}

TEST_F(UserFiles, Utf16IsRefusedByName) {
  using namespace std::string_literals;
  for (const std::string& text : {"\xff\xfeh\0"s, "h\0a\0"s}) {
    EXPECT_THAT([&] { parseOptions(formatOption("include", write("o", text))); },
                ThrowsMessage<OptionError>(HasSubstr("UTF-16")));
  }
}

TEST(Patterns, ASemicolonIsNoSeparatorAndALongNameIsNoProblem) {
  EXPECT_THAT([] { parseOptions("kernels=beta;exitcode=3"); },
              ThrowsMessage<OptionError>(HasSubstr("semicolon")));
  const std::string name(200'000, 'x');
  EXPECT_FALSE(Pattern{".*thrust.*"}.matches(name));
  EXPECT_TRUE(Pattern{"^(x|y)*thrust$"}.matches(name.substr(0, 45'000) + "thrust"));
}

TEST_F(UserFiles, OptionsAreReadWhereTheyAreIncluded) {
  const std::string file = write("o", "\xef\xbb\xbf exitcode = 3 # why\r\n\r\nhalt=1 sync=1\r\n");
  const Options options = parseOptions("exitcode=2:" + formatOption("include", file) + ":sync=0");
  EXPECT_EQ(options.exitcode, 3);
  EXPECT_TRUE(options.halt);
  EXPECT_FALSE(options.sync);
}

}  // namespace
}  // namespace cudamem::core
