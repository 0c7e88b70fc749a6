// Exact reaches, with each bug at the very edge of what its proof allows.
#include <gtest/gtest.h>

#include <climits>

#include "kernel_text.h"

namespace cudamem::test {
namespace {

constexpr int64_t kP = kPointer;

// Whether the first root's proof fails, or reaches further back than any allocation allows.
bool isRefused(TestKernel& kernel, const proof::LaunchShape& launch,
               const std::vector<Argument>& arguments) {
  const proof::Outcome outcome = kernel->evaluate(launch, arguments);
  return !outcome.holds || outcome.roots.at(0).begin < -(int64_t{1} << 30);
}

TEST(Guards, LimitTheLastThread) {
  TestKernel exact("ptr %a, i32 %n", "only slt i32 %x, %n \n touch %a[%x]");
  EXPECT_EQ(exact->verdicts(), "L");
  EXPECT_EQ(exact.reach(shape(4, 256), {kP, 1000}), "[0,4000)");
  EXPECT_EQ(exact.reach(shape(3, 256), {kP, 1000}), "[0,3072)");
  EXPECT_EQ(exact.reach(shape(4, 256), {kP, 0}), "none");

  TestKernel offByOne("ptr %a, i32 %n", "only sle i32 %x, %n \n touch %a[%x]");
  EXPECT_EQ(offByOne.reach(shape(4, 256), {kP, 1000}), "[0,4004)");
}

TEST(Guards, DoNotHideAThreadIndexThatWraps) {
  TestKernel kernel("ptr %a, i32 %n", "only slt i32 %x, %n \n touch %a[%x]");
  EXPECT_EQ(kernel.reach(shape(1 << 21, 1024), {kP, 10}), "[0,40)");
  EXPECT_TRUE(isRefused(kernel, shape((1 << 21) + 1, 1024), {kP, 10}));
}

TEST(Guards, ApplyToValuesComputedBeforeThem) {
  TestKernel kernel("ptr %a, i32 %w, i32 %h, i32 %top", R"(
    %row = mul nsw i32 %y, %w
    %i = add nsw i32 %row, %x
    %up = sub nsw i32 %i, %w
    only slt i32 %x, %w
    only slt i32 %y, %h
    touch %a[%i]
    only sge i32 %y, %top
    touch %a[%up])");
  const proof::LaunchShape launch{.grid = {4, 7, 1}, .block = {32, 8, 1}, .dynamicSharedBytes = 0};
  EXPECT_EQ(kernel.reach(launch, {kP, 100, 50, 1}), "[0,20000)");
  EXPECT_EQ(kernel.reach(launch, {kP, 100, 50, 0}), "[-400,20000)");
}

TEST(Guards, ReadOneUnsignedComparisonAsTwoLimits) {
  TestKernel kernel("ptr %a, i32 %n", "%i = add i32 %x, -3 \n only ult i32 %i, %n \n touch %a[%i]");
  EXPECT_EQ(kernel.reach(shape(4, 32), {kP, 100}), "[0,400)");
  EXPECT_EQ(kernel.reach(shape(4, 32), {kP, -1}), "[-12,500)");
}

TEST(Guards, CombineOverAlternativePaths) {
  TestKernel kernel("ptr %a, i32 %n", R"(
    switch i32 %tid, label %other [i32 7, label %use  i32 90, label %done]
    other:
    %low = icmp ult i32 %tid, %n
    br i1 %low, label %use, label %done
    use:
    touch %a[%tid])");
  EXPECT_EQ(kernel.reach(shape(1, 128), {kP, 3}), "[0,32)");
  EXPECT_EQ(kernel.reach(shape(1, 128), {kP, 91}), "[0,360)");
  EXPECT_EQ(kernel.reach(shape(1, 128), {kP, 92}), "[0,368)");
}

TEST(Guards, ThatWereFoldedIntoOneAreTakenApart) {
  TestKernel kernel("ptr %a, i32 %n", R"(
    %i = add i32 %tid, -3
    %j = sub i32 %n, %tid
    %either = or i32 %i, %j
    only sgt i32 %either, -1
    touch %a[%i])");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 12}), "[0,40)");
}

TEST(Guards, OfMergedAccessesApplyToEachSide) {
  TestKernel kernel("ptr %a, ptr %b", R"(
    %low = icmp ult i32 %tid, 16
    %up = or disjoint i32 %tid, 16
    %down = add nsw i32 %tid, -16
    %base = select i1 %low, ptr %a, ptr %b
    %i = select i1 %low, i32 %up, i32 %down
    touch %base[%i])");
  EXPECT_EQ(kernel.reach(shape(1, 33), {kP, kP}), "[64,128) [0,68)");
}

TEST(Guards, KnowWhetherAPointerIsNullOrAligned) {
  TestKernel kernel("ptr %a", R"(
    only ne ptr %a, null
    %bits = ptrtoint ptr %a to i64
    %low = and i64 %bits, 15
    only eq i64 %low, 0
    store <4 x i32> zeroinitializer, ptr %a, align 16)");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP}), "[0,16)");
  EXPECT_EQ(kernel->evaluate(shape(1, 1), {kP}).roots.at(0).alignment, 16U);
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP + 8}), "none");
  EXPECT_EQ(kernel.reach(shape(1, 1), {0}), "none");
}

TEST(Promises, AreNotBelievedWhenASumWrapsAndComesBack) {
  const std::string rest = "%i = sub i32 %far, %n \n touch %a[%i]";
  TestKernel promised("ptr %a, i32 %n", "%far = add nsw i32 %tid, %n \n" + rest);
  EXPECT_EQ(promised.reach(shape(1, 32), {kP, INT_MAX - 31}), "[0,128)");
  EXPECT_TRUE(isRefused(promised, shape(1, 32), {kP, INT_MAX - 30}));

  TestKernel wrapping("ptr %a, i32 %n", "%far = add i32 %tid, %n \n" + rest);
  EXPECT_EQ(wrapping.reach(shape(1, 32), {kP, INT_MAX - 30}), "[0,128)");
}

TEST(Promises, AreNotBelievedOfASignOrOfLoadedData) {
  TestKernel sign("ptr %a, i8 %n", "%i = zext nneg i8 %n to i32 \n touch %a[%i]");
  EXPECT_EQ(sign.reach(shape(1, 1), {kP, 127}), "[508,512)");
  EXPECT_TRUE(isRefused(sign, shape(1, 1), {kP, 128}));

  TestKernel data("ptr %a", R"(
    %i = load i32, ptr %a, !range !{i32 0, i32 64}
    %small = icmp ult i32 %i, 64
    call void @llvm.assume(i1 %small)
    touch @tile[%i])");
  EXPECT_EQ(data->verdicts(), "LN");
}

TEST(Loops, StopAtTheLastIteration) {
  const auto gridStride = [](const std::string& test) {
    return "only slt i32 %x, %n \n loop %i = %x by add nsw %stride { \n touch %a[%i] \n } while " +
           test + " %n";
  };
  TestKernel exact("ptr %a, i32 %n", gridStride("slt"));
  EXPECT_EQ(exact.reach(shape(8, 128), {kP, 100'003}), "[0,400012)");
  TestKernel offByOne("ptr %a, i32 %n", gridStride("sle"));
  EXPECT_EQ(offByOne.reach(shape(8, 128), {kP, 100'003}), "[0,400016)");

  // The largest index is n - 1, and 1024 more must still be an int.
  EXPECT_EQ(exact.reach(shape(8, 128), {kP, INT_MAX - 1023}), "[0,8589930496)");
  EXPECT_TRUE(isRefused(exact, shape(8, 128), {kP, INT_MAX - 1022}));
}

TEST(Loops, RunOnceWithoutATestInFront) {
  TestKernel kernel("ptr %a, i32 %n",
                    "loop %i = %tid by add 32 { \n touch %a[%i] \n } while slt %n");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 5}), "[0,128)");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 33}), "[0,132)");
}

TEST(Loops, RoundTheirEndToTheStride) {
  TestKernel kernel("ptr %a, i32 %n, i32 %width", R"(
    %first = mul i32 %tid, %width
    %step = mul i32 %ntid, %width
    only slt i32 %first, %n
    loop %i = %first by add %step {
      %at = getelementptr i32, ptr %a, i32 %i
      store <4 x i32> zeroinitializer, ptr %at, align 16
    } while slt %n)");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 1000, 4}), "[0,4000)");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 1001, 4}), "[0,4016)");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 1000, 2}), "fails");
}

TEST(Loops, CountDownwards) {
  TestKernel kernel("ptr %a, i32 %n, i32 %end",
                    "loop %i = %n by add nsw -3 { \n touch %a[%i] \n } while sge %end");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 11, 0}), "[8,48)");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 11, -1}), "[-4,48)");
}

TEST(Loops, MustHitAnEndThatTheyTestForEquality) {
  TestKernel kernel("ptr %a, i32 %n", "loop %i = 0 by add 4 { \n touch %a[%i] \n } while ne %n");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 100}), "[0,388)");
  EXPECT_TRUE(isRefused(kernel, shape(1, 1), {kP, 101}));
  EXPECT_TRUE(isRefused(kernel, shape(1, 1), {kP, 0}));
}

TEST(Loops, NestInATriangle) {
  TestKernel kernel("ptr %a, i32 %n", R"(
    loop %i = 1 by add nuw 1 {
      loop %j = 0 by add nuw 1 {
        %gap = sub nsw i32 %i, %j
        touch %a[%gap]
      } while ne %i
    } while slt %n)");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 50}), "[4,200)");
}

TEST(Loops, WalkAPointerToAnEndPointer) {
  TestKernel kernel("ptr %a, i64 %n", R"(
    %end = getelementptr i32, ptr %a, i64 %n
    br label %walk
    walk:
    %p = phi ptr [%a, %entry], [%next, %walk]
    store i32 0, ptr %p
    %next = getelementptr i32, ptr %p, i64 2
    %more = icmp ult ptr %next, %end
    br i1 %more, label %walk, label %after
    after:)");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 10}), "[0,36)");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 11}), "[0,44)");
}

TEST(Loops, SwapTwoBuffers) {
  TestKernel kernel("ptr %a, ptr %b, i32 %n", R"(
    br label %sweep
    sweep:
    %in = phi ptr [%a, %entry], [%out, %sweep]
    %out = phi ptr [%b, %entry], [%in, %sweep]
    %k = phi i32 [0, %entry], [%k.next, %sweep]
    touch %in[%tid]
    %k.next = add i32 %k, 1
    %more = icmp slt i32 %k.next, %n
    br i1 %more, label %sweep, label %after
    after:)");
  EXPECT_EQ(kernel.reach(shape(1, 8), {kP, kP, 2}), "[0,32) [0,32)");
  EXPECT_EQ(kernel.reach(shape(1, 8), {kP, kP, 1}), "[0,32)");
}

// A swizzle, or a sum that the optimiser has made an or, acts on the address itself.
TEST(Addresses, MayHaveBitsChangedBelowTheirAlignment) {
  const auto body = [](const std::string& change) {
    return R"(
      %start = ptrtoint ptr addrspace(3) @dynamic to i32
      %row = shl i32 %tid, 4
      %plain = add i32 %start, %row
      %address = )" +
           change + R"(
      %pointer = inttoptr i32 %address to ptr addrspace(3)
      store i32 0, ptr addrspace(3) %pointer)";
  };
  for (const char* change : {"or disjoint i32 %plain, 12", "xor i32 %plain, 12"}) {
    TestKernel kernel("", body(change));
    EXPECT_EQ(kernel->verdicts(), "L") << change;
    EXPECT_EQ(kernel.reach(shape(1, 32, 512), {}), "none") << change;
    EXPECT_EQ(kernel.reach(shape(1, 32, 511), {}), "fails") << change;
  }
  EXPECT_EQ(TestKernel("", body("xor i32 %plain, 16"))->verdicts(), "N");
}

// Small made-up sizes never reach it, and a large made-up block overflows the tile.
TEST(Addresses, AreLeftToTheLaunchBehindAGuardThatNeedsLargeSizes) {
  TestKernel kernel("i32 %n", R"(
    %far = add i32 %x, 100
    only ult i32 %far, %n
    touch @tile[%tid])");
  EXPECT_EQ(kernel->verdicts(), "L");
  EXPECT_EQ(kernel.reach(shape(1, 64), {1000}), "none");
  EXPECT_EQ(kernel.reach(shape(1, 65), {1000}), "fails");
}

TEST(Loops, HalveAStrideInATreeReduction) {
  TestKernel kernel("", R"(
    %half = lshr i32 %ntid, 1
    loop %s = %half by lshr 1 {
      only ult i32 %tid, %s
      %other = add i32 %tid, %s
      touch @dynamic[%other]
    } while ne 0)");
  EXPECT_EQ(kernel.reach(shape(1, 256, 1024), {}), "none");
  EXPECT_EQ(kernel.reach(shape(1, 256, 1023), {}), "fails");
}

TEST(Loops, DoubleAStrideThatMultipliesTheThreadIndex) {
  TestKernel kernel("ptr %a", R"(
    loop %s = 1 by shl 1 {
      %i = mul i32 %s.next, %tid
      only ult i32 %i, %ntid
      %other = add i32 %i, %s
      touch %a[%other]
    } while ult %ntid)");
  EXPECT_EQ(kernel.reach(shape(1, 64), {kP}), "[4,256)");
  EXPECT_EQ(kernel.reach(shape(1, 96), {kP}), "[4,388)");
}

TEST(Loops, DoubleAValueUpToTheLastIteration) {
  TestKernel kernel("ptr %a, i32 %n", "loop %s = 1 by shl 1 { \n touch %a[%s] \n } while ult %n");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 64}), "[4,132)");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, 65}), "[4,260)");
}

TEST(Loops, GainNothingFromAnExitThatDependsOnData) {
  const auto scan = [](const std::string& test) {
    return R"(loop %i = 0 by add nsw 1 {
        %at = getelementptr i32, ptr %a, i32 %i
        %v = load i32, ptr %at
        only ne i32 %v, 0
      } while )" +
           test;
  };
  TestKernel bounded("ptr %a, i32 %n", scan("slt %n"));
  EXPECT_EQ(bounded.reach(shape(1, 1), {kP, 10}), "[0,40)");
  EXPECT_EQ(TestKernel("ptr %a", scan("ne %v"))->verdicts(), "N");
  EXPECT_EQ(TestKernel("ptr %a", scan("ne %i"))->verdicts(), "N");
}

TEST(Indices, SplitIntoRowAndColumn) {
  TestKernel kernel("ptr %a, i32 %n, i32 %w, i32 %h", R"(
    only slt i32 %x, %n
    %row = sdiv i32 %x, %w
    %column = srem i32 %x, %w
    %start = mul nsw i32 %column, %h
    %i = add nsw i32 %start, %row
    touch %a[%i])");
  EXPECT_EQ(kernel.reach(shape(8, 128), {kP, 37 * 21, 37, 21}), "[0,3108)");
  EXPECT_EQ(kernel.reach(shape(8, 128), {kP, 37 * 22, 37, 21}), "[0,3112)");
}

TEST(Indices, SplitByMultiplyingWithAReciprocal) {
  TestKernel kernel("ptr %a, i32 %magic", R"(
    %high = call i32 @llvm.nvvm.mulhi.ui(i32 %x, i32 %magic)
    %sum = add i32 %high, %x
    %row = lshr i32 %sum, 7
    %start = mul i32 %row, 100
    %column = sub i32 %x, %start
    touch %a[%column])");
  EXPECT_EQ(kernel.reach(shape(400, 256), {kP, 0x47ae147b}), "[0,400)");
  EXPECT_EQ(kernel.reach(shape(400, 256), {kP, 0x47ae147a}), "[0,404)");
}

TEST(Indices, KeepTheSignOfARemainder) {
  TestKernel kernel("ptr %a, i32 %n, i32 %shift",
                    "%j = add i32 %tid, %shift \n %i = srem i32 %j, %n \n touch %a[%i]");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 32, 31}), "[0,128)");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, 32, -1}), "[-4,124)");
}

TEST(Indices, AreClampedOrWrappedAtAnEdge) {
  TestKernel kernel("ptr %a, ptr %b, i32 %last", R"(
    %left = add i32 %tid, -1
    %raised = call i32 @llvm.smax.i32(i32 %left, i32 0)
    %clamped = call i32 @llvm.smin.i32(i32 %raised, i32 %last)
    touch %a[%clamped]
    %isFirst = icmp eq i32 %tid, 0
    %wrapped = select i1 %isFirst, i32 %last, i32 %left
    touch %b[%wrapped])");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, kP, 9}), "[0,40) [0,124)");
  EXPECT_EQ(kernel.reach(shape(1, 32), {kP, kP, 32}), "[0,124) [0,132)");
}

TEST(Indices, ShareAQuotientBetweenWarpAndLane) {
  TestKernel kernel("ptr %a", R"(
    %warp = lshr i32 %tid, 5
    %row = mul i32 %warp, 33
    %twice = shl i32 %tid, 1
    %lane = and i32 %twice, 62
    %i = add i32 %row, %lane
    touch %a[%i])");
  EXPECT_EQ(kernel.reach(shape(1, 65), {kP}), "[0,384)");
}

TEST(Data, IsLeftToChecksUnlessSomethingConfinesIt) {
  TestKernel kernel("ptr %in, ptr %a, ptr %b, i32 %n", R"(
    %v = load i32, ptr %in
    touch %a[%v]
    %word = lshr i32 %v, 5
    touch %a[%word]
    %bucket = urem i32 %v, %n
    touch %a[%bucket]
    only ult i32 %v, %n
    touch %b[%v])");
  EXPECT_EQ(kernel->verdicts(), "LNNLL");
  EXPECT_EQ(kernel.reach(shape(1, 1), {kP, kP, kP, 10}), "[0,4) [0,40) [0,40)");
}

TEST(Data, ThatLimitsAThreadIndexLeavesTheAccessToChecks) {
  TestKernel kernel(
      "ptr %count, ptr %a",
      "%n = load i32, ptr %count \n only slt i32 %x, %n \n touch %a[%x] \n touch %a[3]");
  EXPECT_EQ(kernel->verdicts(), "LNL");
}

TEST(Data, ThatRulesOutANegativeIndexLeavesTheAccessToChecks) {
  TestKernel kernel("ptr %hasLeft, ptr %a", R"(
    %at = getelementptr i8, ptr %hasLeft, i32 %x
    %flag = load i8, ptr %at
    only ne i8 %flag, 0
    %left = add i32 %x, -1
    touch %a[%left]
    touch %a[%x])");
  EXPECT_EQ(kernel->verdicts(), "LNL");
}

TEST(Variables, NeedNoLaunchIfNoThreadCanLeaveThem) {
  TestKernel kernel("ptr %in", R"(
    touch @tile[63]
    touch @tile[64]
    %v = load i32, ptr %in
    %inside = and i32 %v, 63
    touch @tile[%inside]
    %beyond = and i32 %v, 64
    touch @tile[%beyond]
    touch @tile[%tid])");
  EXPECT_EQ(kernel->verdicts(), "ANLANL");
  EXPECT_EQ(kernel.reach(shape(1, 64), {kP}), "[0,4)");
  EXPECT_EQ(kernel.reach(shape(1, 65), {kP}), "fails");
}

TEST(Variables, UseLaunchBoundsAndLoopsOfUnknownStride) {
  EXPECT_EQ(TestKernel("", "touch @tile[%tid]", R"("nvvm.maxntid"="8,8")")->verdicts(), "A");
  EXPECT_EQ(TestKernel("", "touch @tile[%tid]", R"("nvvm.maxntid"="65")")->verdicts(), "N");
  const auto clear = [](const std::string& limit) {
    return "only slt i32 %tid, 64 \n loop %i = %tid by add %ntid { \n touch @tile[%i] \n } while "
           "slt " +
           limit;
  };
  EXPECT_EQ(TestKernel("", clear("64"))->verdicts(), "A");
  EXPECT_EQ(TestKernel("", clear("65")).reach(shape(1, 32), {}), "fails");
}

TEST(Variables, AreReachedThroughA32BitSharedAddress) {
  TestKernel kernel("", R"(
    %base = ptrtoint ptr addrspace(3) @tile to i32
    %offset = shl i32 %tid, 2
    %address = add i32 %offset, %base
    %at = inttoptr i32 %address to ptr addrspace(3)
    store i32 0, ptr addrspace(3) %at)");
  EXPECT_EQ(kernel.reach(shape(1, 64), {}), "none");
  EXPECT_EQ(kernel.reach(shape(1, 65), {}), "fails");
}

TEST(Parameters, AreReadFromAStructThatNothingWrites) {
  const std::string body = R"(
    %a = load ptr, ptr %s
    %field = getelementptr inbounds i8, ptr %s, i64 8
    %n = load i32, ptr %field
    only slt i32 %tid, %n
    touch %a[%tid])";
  const std::string parameter = "ptr byval({ptr, i32}) align 8 %s";
  TestKernel constant(parameter, body);
  EXPECT_EQ(constant.reach(shape(1, 32), {std::vector<int64_t>{kP, 10}}), "[0,40)");
  EXPECT_EQ(TestKernel(parameter, body + "\n touch %s[2]")->verdicts(), "AANA");
}

TEST(Sizes, MayVaryAndMayBeZero) {
  TestKernel kernel("ptr %a, i64 %n", R"(
    %at = getelementptr i32, ptr %a, i32 %tid
    call void @llvm.memset.p0.i64(ptr %at, i8 0, i64 %n, i1 false))");
  EXPECT_EQ(kernel.reach(shape(1, 4), {kP, 5}), "[0,17)");
  EXPECT_EQ(kernel.reach(shape(1, 4), {kP, 0}), "none");
  EXPECT_EQ(kernel.reach(shape(1, 4), {kP, -1}), "fails");
}

}  // namespace
}  // namespace cudamem::test
