#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/tool.h"
#include "nvcc/clang_flags.h"
#include "nvcc/nvcc_plan.h"

namespace cudamem::tools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

NvccCommandLine parse(std::string_view line) { return NvccCommandLine(splitQuoted(line)); }

NvccPlan plan(std::string_view line) {
  return planNvcc(parse(line), {.prefix = {"/p"},
                                .toolkit = {.root = "/cuda"},
                                .clang = "clang++",
                                .scratch = "/s",
                                .workingFolder = "/src",
                                .uncheckedPatterns = {"vendor/*", "old.cu"},
                                .resolveArchitectures = [](auto&) { return Words{"sm_89"}; }});
}

Words steps(std::string_view line) {
  Words texts;
  for (const Step& step : plan(line).steps) texts.push_back(join(step.words, " "));
  return texts;
}

std::string flags(const std::string& options) { return steps("-c a.cu " + options).front(); }

auto refusal(const std::string& text) { return ThrowsMessage<Error>(HasSubstr(text)); }

TEST(NvccCommandLine, EverySpellingMeansTheSame) {
  for (const char* line : {"-Ia -Ib", "-I a,b", "-I=a,b", "--include-path a --include-path=b"}) {
    EXPECT_THAT(parse(line).values("I"), ElementsAre("a", "b")) << line;
  }
  for (const char* line : {"-O2", "-O 2", "-O=2", "--optimize 2", "-O0 --optimize=2"}) {
    EXPECT_EQ(parse(line).last("O"), "2") << line;
  }
}

TEST(NvccCommandLine, LongerNamesAreNotJoinedValues) {
  const NvccCommandLine line = parse("-lineinfo -lib -lm -march=native -Ofast -m64");
  EXPECT_THAT(line.values("l"), ElementsAre("m"));
  EXPECT_FALSE(line.has("m"));
  EXPECT_FALSE(line.has("O"));
}

TEST(NvccCommandLine, CommasSplitUnlessEscapedOrQuoted) {
  const NvccCommandLine line(
      {"-DA=1,B=2", R"(-DC=1\,2)", R"(-DD="x,y")", R"(-Xcompiler=,"-a","-b")"});
  EXPECT_THAT(line.values("D"), ElementsAre("A=1", "B=2", "C=1,2", R"(D="x,y")"));
  EXPECT_THAT(line.values("Xcompiler"), ElementsAre("-a", "-b"));
}

TEST(NvccCommandLine, ReadsOptionsFilesInPlace) {
  const ScratchFolder folder;
  const Path file = folder.path() / "options";
  writeText(file, "-I\"with space\"\r\n-O1\r\n");
  const NvccCommandLine line({"-O3", "--options-file", file});
  EXPECT_EQ(line.last("O"), "1");
  EXPECT_EQ(line.last("I"), "with space");
  writeText(file, "-optf " + file.string());
  EXPECT_THAT([&] { NvccCommandLine({"-optf", file}); }, refusal("includes itself"));
}

TEST(NvccFlags, NamesWhatItCannotHonour) {
  EXPECT_THAT([] { flags("--optix-ir"); }, refusal("'--optix-ir' cannot be honoured"));
  EXPECT_THAT([] { flags("-fPIC"); }, refusal("unknown option '-fPIC'"));
  EXPECT_THAT([] { flags("-rdc=yes"); }, refusal("true or false"));
  EXPECT_THAT([] { flags("-arch=hopper"); }, refusal("'hopper'"));
  EXPECT_THAT([] { flags("-o"); }, refusal("after '-o'"));
  EXPECT_THAT([] { flags("b.cu -o a.o"); }, refusal("single input"));
}

TEST(NvccFlags, Architectures) {
  const auto of = [](const char* line) {
    Words gpus;
    for (const GpuTarget& target : gpuTargets(parse(line), {})) gpus.push_back(target.gpu);
    return gpus;
  };
  EXPECT_THAT(of(""), ElementsAre("sm_75"));
  EXPECT_THAT(of("-arch sm_90a"), ElementsAre("sm_90a"));
  EXPECT_THAT(of("-arch=compute_80 -code=sm_80,sm_86"), ElementsAre("sm_80", "sm_86"));
  EXPECT_THAT(of(R"(-gencode arch=compute_80,code=[compute_80,sm_80] )"
                 R"(--generate-code=arch=compute_90,code=\"sm_90,lto_90\")"),
              ElementsAre("sm_80", "sm_90"));
  EXPECT_THAT(flags("-arch=native"), HasSubstr("--offload-arch=sm_89"));
}

TEST(NvccFlags, OptimisesDeviceCodeByDefaultAndHostCodeOnRequest) {
  EXPECT_THAT(flags(""), AllOf(HasSubstr("-Xarch_host -O0"), HasSubstr("-Xarch_device -O3")));
  EXPECT_THAT(flags("-O2 -G"), AllOf(HasSubstr("-Xarch_host -O2"), HasSubstr("-Xarch_device -O0")));
}

TEST(NvccFlags, HostFlagsLeaveDeviceCodeAlone) {
  EXPECT_THAT(flags("-Xcompiler '-ffast-math -Werror,-fPIC'"),
              HasSubstr("-Xarch_host -ffast-math -Xarch_host -fPIC"));
  EXPECT_THAT(flags("-forward-unknown-to-host-compiler -Wall"), HasSubstr(" -Wall"));
}

TEST(NvccFlags, FastMathYieldsToExplicitSettings) {
  EXPECT_THAT(flags("-use_fast_math"), HasSubstr("-fgpu-flush-denormals-to-zero"));
  EXPECT_THAT(flags("-use_fast_math -ftz=false"), Not(HasSubstr("-fgpu-flush-denormals-to-zero")));
  EXPECT_THAT(flags("-maxrregcount=64 -Xptxas=-v"),
              HasSubstr("-Xcuda-ptxas -v -Xcuda-ptxas --maxrregcount=64"));
}

TEST(NvccPlan, CompilesSourcesAndLetsNvccLinkThemInPlace) {
  EXPECT_THAT(steps("x.o a.cu -lm old.cu -o app"),
              ElementsAre(EndsWith("-x cuda a.cu -o /s/2_bare.o"), EndsWith("-o /s/1_a.o"),
                          AllOf(StartsWith("/cuda/bin/nvcc"), EndsWith("-c old.cu -o /s/3_old.o")),
                          StartsWith("/cuda/bin/nvcc x.o /s/1_a.o -lm /s/3_old.o -o app")));
}

TEST(NvccPlan, CommandsWithoutCheckedSourceGoToNvcc) {
  for (const std::string line : {"-dlink a.o -o b.o", "-M a.cu", "-c vendor/x/a.cu", "-c ./old.cu",
                                 "-v CMakeCUDACompilerId.cu"}) {
    EXPECT_THAT(steps(line), ElementsAre("/cuda/bin/nvcc " + line + " -I /p/include"));
  }
  EXPECT_THAT(steps("-c bold.cu").front(), HasSubstr("-x cuda bold.cu"));
}

TEST(NvccPlan, OwnArchitectureAndNoLinkTimeOptimisationReachNvcc) {
  EXPECT_THAT(steps("--cudamem-arch=sm_90 -arch=sm_80 -dlink a.o").front(),
              StartsWith("/cuda/bin/nvcc -gencode=arch=compute_90,code=sm_90 -dlink"));
  EXPECT_THAT(steps("-dlto -gencode arch=compute_90,code=lto_90 a.o").front(),
              StartsWith("/cuda/bin/nvcc -gencode arch=compute_90,code=sm_90 a.o"));
}

TEST(NvccPlan, AnUncheckedListMayHaveComments) {
  EXPECT_THAT(parseUncheckedList("# all\r\nthree.cu # why\r\n\r\n c#/a.cu\n"),
              ElementsAre("three.cu", "c#/a.cu"));
}

TEST(NvccPlan, DependenciesNameTheRealOutput) {
  EXPECT_THAT(flags("-MD -odir out"), HasSubstr("-MD -MF out/a.d -MQ out/a.o"));
  EXPECT_THAT(flags("-MMD -MF deps -MT all -MP"), HasSubstr("-MMD -MF deps -MT all -MP"));
}

}  // namespace
}  // namespace cudamem::tools
