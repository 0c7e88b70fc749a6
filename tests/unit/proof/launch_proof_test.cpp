// The program's format, the cache, and how the cost grows.
#include <gtest/gtest.h>
#include <llvm/Support/FormatVariadic.h>

#include "kernel_text.h"
#include "proof/program.h"
#include "proof/solver.h"

namespace cudamem::test {
namespace {

using proof::LaunchProof;

constexpr const char* kParameters = "ptr %a, i32 %n, i32 %unused";
constexpr const char* kGridStride =
    "only slt i32 %x, %n \n loop %i = %x by add nsw %stride { \n touch %a[%i] \n } while slt %n";

TEST(ProofProgram, KeepsOnlyTheInputsThatMatter) {
  TestKernel kernel(kParameters, kGridStride);
  const proof::Program program = proof::decode(kernel->plan().program).value();
  ASSERT_EQ(program.inputs.size(), 1U);
  EXPECT_EQ(program.inputs[0].param, 1U);
  EXPECT_EQ(proof::encode(program), kernel->plan().program);
}

TEST(ProofProgram, IsRefusedIfCutShortOrTooLong) {
  TestKernel kernel(kParameters, kGridStride);
  std::vector<uint8_t> bytes = kernel->plan().program;
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(LaunchProof::parse(std::span(bytes).first(size), kernel->paramSizesBytes()))
        << size;
  }
  bytes.push_back(0);
  EXPECT_FALSE(LaunchProof::parse(bytes, kernel->paramSizesBytes()));
}

TEST(ProofProgram, IsRefusedIfItReadsOutsideTheParameters) {
  TestKernel kernel(kParameters, kGridStride);
  EXPECT_TRUE(LaunchProof::parse(kernel->plan().program, std::array{8U, 4U}));
  EXPECT_FALSE(LaunchProof::parse(kernel->plan().program, std::array{8U, 3U}));
  EXPECT_FALSE(LaunchProof::parse(kernel->plan().program, std::array{8U}));
}

TEST(ProofProgram, IsRefusedIfAPartNamesNothing) {
  TestKernel kernel(kParameters, kGridStride);
  const auto survives = [&](auto damage) {
    proof::Program program = proof::decode(kernel->plan().program).value();
    damage(program);
    return proof::decode(proof::encode(program)).has_value();
  };
  EXPECT_TRUE(survives([](proof::Program&) {}));
  EXPECT_FALSE(survives([](proof::Program& p) { p.nodes.back().width = 65; }));
  EXPECT_FALSE(survives([](proof::Program& p) { p.accesses[0].offset = p.nodes.size(); }));
  EXPECT_FALSE(survives([](proof::Program& p) { p.accesses[0].alignment = 0; }));
  EXPECT_FALSE(survives([](proof::Program& p) { p.accesses[0].target.value = 1U << 30; }));
  EXPECT_FALSE(survives([](proof::Program& p) { p.scopes.back().parent = p.scopes.size() - 1; }));
  EXPECT_FALSE(survives([](proof::Program& p) { p.loops[0].parent = 0; }));
  EXPECT_FALSE(survives([](proof::Program& p) { p.inputs.clear(); }));
}

TEST(ProofCache, TellsLaunchesApartButIgnoresPointersAndUnusedScalars) {
  TestKernel kernel(kParameters, kGridStride);
  for (int64_t launch = 0; launch < 1000; ++launch) {
    const int64_t n = 1 + (launch % 10);
    ASSERT_EQ(kernel.reach(shape(1, 4), {kPointer + (launch * 4), n, launch}),
              "[0," + std::to_string(4 * n) + ")");
  }
}

TEST(ProofCache, ProvesASmallLaunchWithNewScalarsOnlyOnceItRecurs) {
  TestKernel kernel(kParameters, kGridStride);
  const auto countProved = [&](const proof::LaunchShape& launch) {
    int proved = 0;
    for (int64_t n = 500; n < 1000; ++n) {
      proved += kernel->evaluate(launch, {kPointer, n, 0}).holds ? 1 : 0;
    }
    return proved;
  };
  EXPECT_EQ(countProved(shape(1, 256)), 32);
  EXPECT_LE(countProved(shape(1, 256)), 64);
  EXPECT_EQ(countProved(shape(1, 256)), 500);
  // A large grid outlasts its proof.
  EXPECT_EQ(countProved(shape(1 << 16, 256)), 500);
}

TEST(ProofCache, NeverGivesUpOnALaunchThatRunsOften) {
  TestKernel kernel(kParameters, kGridStride);
  LaunchProof often = LaunchProof::parse(kernel->plan().program, kernel->paramSizesBytes()).value();
  for (int64_t n = 500; n < 600; ++n) {
    const std::array<const void*, 3> params{&kPointer, &n, &n};
    ASSERT_TRUE(often.evaluate(shape(1, 256), params.data(), proof::Runs::Often).holds);
  }
}

TEST(ProofCache, NeverGivesUpOnALongLoopOrACheapProof) {
  TestKernel loop(kParameters, kGridStride);
  TestKernel cheap(kParameters, "only slt i32 %x, %n \n touch %a[%x]");
  for (int64_t n = 500; n < 600; ++n) {
    ASSERT_TRUE(loop->evaluate(shape(1, 1), {kPointer, n, 0}).holds);
    ASSERT_TRUE(cheap->evaluate(shape(4, 256), {kPointer, n, 0}).holds);
  }
}

// Every access has an address and a guard of its own, and is under all the guards before it.
uint64_t workFor(int accesses) {
  std::string body;
  for (int i = 0; i < accesses; ++i) {
    body += llvm::formatv("%i{0} = add i32 %x, {0}\nonly slt i32 %i{0}, %n\ntouch %a[%i{0}]\n", i);
  }
  TestKernel kernel(kParameters, body);
  EXPECT_EQ(kernel->verdicts(), std::string(accesses, 'L'));
  EXPECT_EQ(kernel.reach(shape(2, 32), {kPointer, accesses, 0}),
            "[0," + std::to_string(4 * accesses) + ")");
  const proof::Program program = proof::decode(kernel->plan().program).value();
  const std::array<uint64_t, 1> inputs{uint64_t(accesses)};
  proof::Solver solver(program);
  solver.solve(proof::Launch::of(shape(2, 32), inputs));
  return solver.work();
}

TEST(ProofCost, GrowsLinearlyWithTheAccesses) { EXPECT_LT(workFor(2000), 12 * workFor(200)); }

}  // namespace
}  // namespace cudamem::test
