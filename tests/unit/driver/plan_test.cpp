#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/tool.h"
#include "driver/plan.h"

namespace cudamem::tools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Toolchain fakeToolchain() {
  return {.clang = "/llvm/bin/clang++",
          .clangResources = "/llvm/lib/clang",
          .prefix = {"/prefix"},
          .toolkit = Toolkit{.root = "/cuda", .libraries = "/cuda/lib64"}};
}

Invocation parse(std::string_view line) { return parseArguments(splitQuoted(line)); }
Command plan(std::string_view line) {
  return planCheckedBuild(parse(line), fakeToolchain(), "/t,mp/options");
}
std::string planText(std::string_view line) { return join(plan(line).words, " "); }

TEST(Words, QuotingSurvivesARoundTrip) {
  const Words words = {"plain", "", "two words", "it's", "\"", "back\\slash", "$x;\n", "é"};
  EXPECT_EQ(splitQuoted(joinQuoted(words)), words);
  EXPECT_EQ(capture({.words = {"sh", "-c", "printf '%s|' " + joinQuoted(words)}}).output,
            join(words, "|") + "|");
}

TEST(Process, GivesStatusSignalAndEnvironment) {
  EXPECT_EQ(run({.words = {"sh", "-c", "exit $CODE"}, .environment = {{"CODE", "7"}}}).status, 7);
  const Ending killed = run({.words = {"sh", "-c", "kill -KILL $$"}});
  EXPECT_EQ(killed.signal, 9);
  EXPECT_EQ(killed.status, 137);
  EXPECT_THAT([] { run({.words = {"/no/such/program"}}); },
              ThrowsMessage<Error>(HasSubstr("/no/such/program")));
}

TEST(ResponseFiles, ExpandRecursivelyWithQuotesAndWindowsLineEnds) {
  const ScratchFolder folder;
  writeText(folder.path() / "inner", "\xEF\xBB\xBF-DA=\"b c\"\r\n-c\r\n");
  writeText(folder.path() / "outer", "x.cu @" + (folder.path() / "inner").string());
  EXPECT_THAT(expandResponseFiles({"@" + (folder.path() / "outer").string(), "@absent"}),
              ElementsAre("x.cu", "-DA=b c", "-c", "@absent"));
}

TEST(ResponseFiles, RefuseALoop) {
  const ScratchFolder folder;
  const std::string word = "@" + (folder.path() / "loop").string();
  writeText(word.substr(1), word);
  EXPECT_THAT([&] { expandResponseFiles({word}); },
              ThrowsMessage<Error>(HasSubstr("includes itself")));
}

TEST(Arguments, LastOfOurFlagsWinsAndNoneReachesClang) {
  const Invocation off = parse("-fsanitize-cudamem a.cu -fno-sanitize-cudamem");
  EXPECT_FALSE(off.sanitize);
  EXPECT_THAT(off.words, ElementsAre("a.cu"));
  EXPECT_TRUE(parse("-fno-sanitize-cudamem -fsanitize-cudamem").sanitize);
}

TEST(Arguments, AFlagsValueIsNeitherAFlagNorAnInput) {
  const Invocation invocation = parse("a.o -o b.cu -Xlinker -c -MT -fsanitize-cudamem");
  EXPECT_FALSE(invocation.compiles);
  EXPECT_FALSE(invocation.sanitize);
  EXPECT_TRUE(invocation.links);
  EXPECT_THAT([] { parse("a.cu -o"); }, ThrowsMessage<Error>(HasSubstr("'-o' is missing")));
}

TEST(Arguments, LanguageFlagAppliesToLaterInputsOnly) {
  EXPECT_TRUE(parse("-x cuda a.cpp").compilesCuda);
  EXPECT_TRUE(parse("-xcuda -").compilesCuda);
  EXPECT_TRUE(parse("-x c++ -x none a.cu").compilesCuda);
  EXPECT_FALSE(parse("a.cpp -x cuda").compilesCuda);
  EXPECT_FALSE(parse("-x c++ a.cu").compilesCuda);
}

TEST(Arguments, InputsAfterTheEndMarkerStayInputs) {
  const Invocation invocation = parse("-c -- -odd.cu");
  EXPECT_THAT(invocation.words, ElementsAre("-c", "./-odd.cu"));
  EXPECT_TRUE(invocation.compilesCuda);
}

TEST(Plan, CompilingLoadsThePluginAndLinksNothing) {
  const std::string text = planText("-c a.cu");
  EXPECT_THAT(text, HasSubstr("-fpass-plugin=/prefix/lib/cudamem/pass.so -D__SANITIZE_CUDAMEM__"));
  EXPECT_THAT(text, HasSubstr("-isystem /cuda/include/cccl"));
  EXPECT_THAT(text, HasSubstr("--cuda-include-ptx=all"));
  EXPECT_THAT(text, Not(HasSubstr("libcudamem.so")));
  EXPECT_THAT(planText("-c a.cpp"), HasSubstr("-fpass-plugin"));
}

TEST(Plan, LinkingAddsTheRuntimeAndDeviceLink) {
  const std::string text = planText("a.o -shared");
  EXPECT_THAT(text, HasSubstr("--no-as-needed -Xlinker /prefix/lib/libcudamem.so"));
  EXPECT_THAT(text, HasSubstr("-rpath -Xlinker /prefix/lib"));
  EXPECT_THAT(text, HasSubstr("--offload-link"));
  EXPECT_THAT(text, Not(HasSubstr("-fpass-plugin")));
}

TEST(Plan, CommandsThatMakeNoProgramDoNotLink) {
  for (const char* line : {"-v", "-E a.cu", "-MM a.cu", "-r a.o", "-x c++-header a.h"}) {
    EXPECT_THAT(planText(line), Not(HasSubstr("libcudamem.so"))) << line;
  }
}

TEST(Plan, AddsCudartOnlyWhenTheUserNamesNone) {
  EXPECT_THAT(planText("a.o"), HasSubstr("-lcudart "));
  for (const char* line : {"a.o -lcudart_static", "a.o -l cudart", "a.o /x/libcudart_static.a"}) {
    EXPECT_THAT(planText(line), Not(HasSubstr("-lcudart "))) << line;
  }
}

TEST(Plan, AddsAnArchitectureOnlyWhenTheUserNamesNone) {
  EXPECT_THAT(planText("a.cu"), HasSubstr("--offload-arch=sm_75"));
  EXPECT_THAT(planText("a.cu --cuda-gpu-arch=sm_90"), Not(HasSubstr("sm_75")));
}

TEST(Plan, KeepsLinesWithoutLoweringDebugInfo) {
  EXPECT_THAT(planText("-c a.cu -g -g0"),
              HasSubstr("-Xarch_host -gline-tables-only -Xarch_device -gline-directives-only"));
  EXPECT_THAT(planText("-c a.cu -g0 -g"), Not(HasSubstr("-gline")));
  EXPECT_THAT(planText("-c a.cu -Xarch_host -g"), Not(HasSubstr("-gline-tables-only")));
  EXPECT_THAT(planText("-c a.cu -Xarch_host -g"), HasSubstr("-gline-directives-only"));
}

TEST(Plan, LeavesLinesInTheCubinOnlyWhenAsked) {
  for (const char* line : {"-c a.cu", "-c a.cu -g -g0", "-c a.cu -Xarch_host -g"}) {
    EXPECT_THAT(planText(line), HasSubstr("--suppress-debug-info")) << line;
  }
  for (const char* line : {"-c a.cu -g", "-c a.cu -Xarch_device -gline-directives-only"}) {
    EXPECT_THAT(planText(line), Not(HasSubstr("--suppress-debug-info"))) << line;
  }
}

TEST(Plan, TellsThePluginItsSettings) {
  Command command = plan("-c a.cu -isystem /vendor -I/mine");
  EXPECT_EQ(command.environment["CUDAMEM_PTXAS"], "/cuda/bin/ptxas");
  EXPECT_EQ(command.environment["CUDAMEM_WHOLE_PROGRAM"], "1");
  const Words folders = split(command.environment["CUDAMEM_SYSTEM_DIRS"], '\n');
  EXPECT_THAT(folders, testing::IsSupersetOf({"/vendor", "/cuda/include", "/llvm/lib/clang"}));
  EXPECT_THAT(folders, Not(testing::Contains("/mine")));
  EXPECT_FALSE(plan("-c a.cu -fgpu-rdc").environment.contains("CUDAMEM_WHOLE_PROGRAM"));
}

TEST(Plan, RefusesAStaticProgram) {
  EXPECT_THAT([] { plan("a.cu -static"); }, ThrowsMessage<Error>(HasSubstr("-static")));
}

TEST(Plan, NeedsAToolkitOnlyForCuda) {
  Toolchain toolchain = fakeToolchain();
  toolchain.toolkit.reset();
  EXPECT_NO_THROW(planCheckedBuild(parse("a.cpp"), toolchain, "options"));
  EXPECT_THAT([&] { planCheckedBuild(parse("a.cu"), toolchain, "options"); },
              ThrowsMessage<Error>(HasSubstr("CUDA_PATH")));
}

}  // namespace
}  // namespace cudamem::tools
