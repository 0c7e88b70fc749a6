#include <gmock/gmock.h>

#include "report/finding_json.h"
#include "report/report_text.h"
#include "report/report_wording.h"
#include "report/site_table.h"
#include "support/text.h"
#include "unit/report/sample_finding.h"

namespace cudamem::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using TextReport = FileTest;

TEST_F(TextReport, TellsAccessThreadBufferAndLaunch) {
  Finding finding = sampleFinding(2);
  finding.stack[0].file = write("demo.cu", "// first\r\n    out[i] = 2 * i;\r\n");
  EXPECT_EQ(renderFinding(finding, Colour::Off),
            "cudamem: out-of-bounds write of 4 bytes in global memory\n"
            "  at fill_even  " +
                path("demo.cu") +
                ":2:12\n"
                "      2 |     out[i] = 2 * i;\n"
                "        |            ^\n"
                "  by thread (232,0,0) of block (3,0,0), and 23 more accesses\n"
                "  0 bytes past the end of a 4000-byte buffer: element 1000 of 1000\n"
                "  allocated by cudaMalloc at main  /src/demo.cu:24\n"
                "  launched as fill_even<<<4, 256>>> at main  /src/demo.cu:25 (launch 1)\n");
  EXPECT_THAT(renderFinding(finding, Colour::On), HasSubstr("\x1b[1;32m^"));
}

TEST_F(TextReport, CaretFollowsTabsAndWideCharactersAndLongLines) {
  Finding finding = sampleFinding(1);
  finding.stack[0].file = write("a.cu", "\t\xc3\xa9 = x;\n" + std::string(5000, 'a') + "X\n");
  finding.stack[0].column = 5;
  EXPECT_THAT(renderFinding(finding, Colour::Off),
              HasSubstr("|     \xc3\xa9 = x;\n        |       ^\n"));
  finding.stack[0].line = 2;
  finding.stack[0].column = 5001;
  EXPECT_THAT(renderFinding(finding, Colour::Off),
              HasSubstr("| ..." + std::string(80, 'a') + "X\n"));
}

TEST_F(TextReport, PointsAtTheUsersLineAndNamesItsCallers) {
  Finding finding = sampleFinding();
  finding.stack = {{"/cuda/atomic.h", "atomicAdd", 5, 1, true},
                   {"/src/demo.cu", "bump", 8, 3},
                   {"/src/demo.cu", "count", 12, 3}};
  EXPECT_THAT(renderFinding(finding, Colour::Off),
              HasSubstr("  at bump  /src/demo.cu:8:3\n  inside atomicAdd  /cuda/atomic.h:5:1\n"
                        "  called from count  /src/demo.cu:12\n"));
}

TEST_F(TextReport, HostileNamesStayText) {
  Finding finding = sampleFinding(1);
  finding.stack[0].file = write("a\x1b[2J\n.cu", "x\x1b]0;title\x07\n");
  finding.kernel = "k\xc2\x9b\xff(int)";
  const std::string text = renderFinding(finding, Colour::Off);
  EXPECT_THAT(text, AllOf(Not(HasSubstr("\x1b")), HasSubstr("a\\x1b[2J\\x0a.cu"),
                          HasSubstr("k\\xc2\\x9b\\xff<<<")));
  EXPECT_EQ(printable("gr\xc3\xb6\xc3\x9f"
                      "e \xe2\x82"),
            "gr\xc3\xb6\xc3\x9f"
            "e \\xe2\\x82");
}

TEST(Wording, GivesTheDistanceFromTheBuffer) {
  Finding finding = sampleFinding();
  finding.address = 0x10000 - 4;
  EXPECT_EQ(positionOf(finding),
            "4 bytes before the start of a 4000-byte buffer: element -1 of 1000");
  finding.address = 0x10000 + 3992;
  finding.sizeBytes = 16;
  EXPECT_EQ(positionOf(finding),
            "starts at offset 3992 and runs 8 bytes past the end of a 4000-byte buffer");
  finding.kind = Kind::UseAfterFree;
  finding.address = 0x10000 + 1;
  EXPECT_EQ(positionOf(finding), "1 byte into a freed 4000-byte buffer");
  finding.kind = Kind::Misaligned;
  finding.alignment = 16;
  finding.allocation = AllocationInfo{.base = 0x10000, .sizeBytes = 80, .name = "tile"};
  EXPECT_EQ(
      positionOf(finding),
      "address 0x10001 is not a multiple of 16; it is 1 byte into the 80-byte variable 'tile'");
  finding.kind = Kind::NullPointer;
  finding.allocation.reset();
  finding.address = 8;
  EXPECT_EQ(positionOf(finding), "8 bytes past a null pointer");
}

TEST(Wording, ShortensKernelNames) {
  EXPECT_EQ(shortName("void ns::fill<int, 2>(int*, void (*)(int))"), "ns::fill<int, 2>");
  EXPECT_EQ(shortName("(anonymous namespace)::k(int)"), "(anonymous namespace)::k");
  EXPECT_EQ(shortName("operator()"), "operator()");
  EXPECT_EQ(shortName("void cub::sum<a<" + std::string(99, 'b') + "> >(int)"), "cub::sum<...>");
}

TEST(JsonLine, HasTheDocumentedFields) {
  EXPECT_THAT(
      toJsonLine(sampleFinding()),
      AllOf(
          testing::StartsWith(R"({"version":1,"kind":"out-of-bounds","message":"out-of-bounds w)"),
          HasSubstr(R"("file":"/src/demo.cu","line":17,"column":12,"function":"fill_even")"),
          HasSubstr(R"("access":"write","space":"global","size":4,"address":"0x10fa0")"),
          HasSubstr(R"("block":[3,0,0],"thread":[232,0,0])"),
          HasSubstr(R"({"base":"0x10000","size":4000,"offset":4000,"api":"cudaMalloc")"),
          HasSubstr(R"("allocated":{"file":"/src/demo.cu","line":24)"),
          HasSubstr(R"("grid":[4,1,1],"block":[256,1,1],"index":1})"), Not(HasSubstr("freed"))));
}

TEST(JsonLine, ReadsBackUnchanged) {
  Finding finding = sampleFinding();
  finding.notes = {"say \"no\"\n"};
  EXPECT_EQ(fromJsonLine(toJsonLine(finding)), finding);
  const Finding bare{.kind = Kind::InvalidLaunch, .count = ~uint64_t{0}, .message = "empty grid"};
  EXPECT_EQ(fromJsonLine(toJsonLine(bare)), bare);
}

TEST(JsonLine, InvalidUtf8StaysValidJson) {
  Finding finding = sampleFinding();
  finding.kernel = "k\xff";
  EXPECT_EQ(fromJsonLine(toJsonLine(finding)).kernel, "k\xef\xbf\xbd");
}

TEST(JsonLine, RefusesWhatIsNoFinding) {
  const std::string start = R"({"version":1,"kind":"leak",)";
  for (const std::string& line :
       {std::string(), std::string("[]"), std::string(R"({"version":2,"kind":"leak"})"),
        std::string(R"({"version":1,"kind":"oops"})"), start, start + R"("block":[1,2]})",
        start + R"("address":"0xzz"})", start + R"("file":"a","line":-1})",
        start + R"("notes":[1]})", std::string(100000, '[')}) {
    EXPECT_THROW(fromJsonLine(line), JsonError) << line.substr(0, 60);
  }
}

constexpr char kModule[] = R"({"strings": ["/a.cu", "f", "_Z1kPi", "tile"],
  "frames": [[0, 1, 7, 3, 0], [0, 99, 9, 1, 1], 5],
  "variables": [{"name": 3, "space": 1, "size": 64, "frame": 0}],
  "sites": [{"frames": [1, 0], "access": 1, "space": 0, "size": 4, "variable": 0},
            {"frames": [2, 77, -1, "x"], "access": 9, "space": 9, "variable": 1}],
  "kernels": [{"id": 5, "name": 2}]})";

TEST(SiteTable, ResolvesHandles) {
  SiteTable table;
  table.addModule(3, kModule);
  const Site site = table.site(abi::makeHandle(3, 0)).value();
  EXPECT_THAT(site.frames, ElementsAre(Frame{"/a.cu", "", 9, 1, true}, Frame{"/a.cu", "f", 7, 3}));
  EXPECT_EQ(site.access, abi::AccessKind::Write);
  EXPECT_EQ(table.variable(site.variable).value().name, "tile");
  EXPECT_EQ(table.kernelName(5), "k(int*)");
  EXPECT_EQ(table.siteCount(3), 2U);
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Z3runITnDaLi1EEvv"), "void run<1>()");
  EXPECT_EQ(demangle("_Z3runITnDaXadL_Z1fvEEEvv"), "void run<&f()>()");
  EXPECT_EQ(demangle("_Z4fillIiTnNSt9enable_ifIXstT_EiE4typeELi0EEvPS1_"),
            "void fill<int, 0>(int*)");
  EXPECT_EQ(demangle("_Z4fillITk6NumberiEvPT_"), "void fill<int>(int*)");
  EXPECT_EQ(demangle("_ZL1sv__intern__6b4e"), "s()");
}

TEST(SiteTable, CorruptIndicesGiveEmptyAnswers) {
  SiteTable table;
  table.addModule(3, kModule);
  table.addModule(4, "{\"sites\": [");
  const Site site = table.site(abi::makeHandle(3, 1)).value();
  EXPECT_TRUE(site.frames.empty());
  EXPECT_FALSE(site.access);
  EXPECT_EQ(site.space, abi::Space::Unknown);
  EXPECT_EQ(site.variable, 0U);
  EXPECT_FALSE(table.site(abi::makeHandle(3, 2)));
  EXPECT_FALSE(table.site(abi::makeHandle(4, 0)));
  EXPECT_FALSE(table.variable(abi::makeHandle(8, 0)));
  EXPECT_EQ(table.kernelName(6), "");
}

}  // namespace
}  // namespace cudamem::core
