// Blocks that a program's or a framework's pool marks.

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

using Need = PoolQuarantine::Need;

class PoolTest : public SanitizerTest {
 protected:
  PoolMarks& marks() { return sanitizer().marks; }

  void copy(const Copy& what, uint32_t line = 33) {
    sanitizer().copies.copy(at(line, "cudaMemcpy"), {&what, 1}, [](CopyChecker::How how) {
      EXPECT_EQ(how, CopyChecker::How::AsWritten);
      return kSuccess;
    });
  }

  // Two blocks of 512 bytes that touch. Returns where they do.
  uint64_t seam(MarkKind kind = MarkKind::Tensor) {
    const uint64_t pool = allocate(kMiB);
    marks().mark("pool", pool + 512, 512, kind);
    marks().mark("pool", pool + 1024, 512, kind);
    return pool + 1024;
  }
};

TEST_F(PoolTest, PoolBlocksHaveTheirOwnBoundsAndNames) {
  const uint64_t pool = allocate(kMiB);
  PoolMarks& marks = sanitizer().marks;
  marks.mark("pool", pool, 100);
  marks.setName(pool, "bias");
  marks.mark("pool", pool + 512, 100);
  marks.release("pool", pool + 512);
  EXPECT_EQ(abi::stateOf(launch(pool + 512, 1).bounds), abi::RootState::Freed);
  EXPECT_EQ(launch(pool + 4096, 1024).variant, "plain");
  copy({.to = {pool, 0, kMiB}});
  record(launch(pool, 32), abi::Fault::OutOfBounds, pool + 100);
  synchronize();
  EXPECT_THAT(text(), HasSubstr("0 bytes past the end of the 100-byte block 'bias'"));
}

TEST_F(PoolTest, APoolInsideAPoolDrawsNoDoubleFree) {
  const uint64_t pool = allocate(kMiB);
  PoolMarks& marks = sanitizer().marks;
  marks.mark("pool", pool, 4096);
  marks.mark("pool", pool, 100);
  marks.release("pool", pool);
  marks.release("pool", pool);
  EXPECT_EQ(text(), "");
}

TEST_F(PoolTest, ABlockThatIsWalkedUpwardsOwnsItsStart) {
  defineKernel(0);
  const uint64_t above = seam();
  EXPECT_EQ(launch(above, 32).bounds.base, above);
  EXPECT_EQ(launch(above, 32).bounds.size, 512U);
  // It may be the upper one's start, less one element.
  EXPECT_EQ(launch(above - 4, 32).bounds.size, 1024U);
}

TEST_F(PoolTest, AFreedBlockThatTouchesALiveOneIsNamedAsFreed) {
  const uint64_t above = seam();
  marks().release("pool", above);
  record(launch(above, 32), abi::Fault::OutOfBounds, above + 8);
  synchronize();
  const Finding finding = onlyFinding();
  EXPECT_EQ(finding.kind, Kind::UseAfterFree);
  EXPECT_EQ(finding.allocation.value_or(AllocationInfo{}).base, above);
}

TEST_F(PoolTest, AnOverflowIntoAFreedBlockStaysAnOverflow) {
  const uint64_t above = seam();
  marks().release("pool", above);
  record(launch(above - 512, 129), abi::Fault::OutOfBounds, above);
  synchronize();
  EXPECT_EQ(onlyFinding().kind, Kind::OutOfBounds);
}

TEST_F(PoolTest, MarksMadeInACaptureHoldAtReplay) {
  defineKernel(abi::kFullReadsTable);
  const uint64_t pool = allocate(4096);
  beginCapture(kStreamA);
  for (const uint64_t sizeBytes : {300, 100}) {
    marks().mark("pool", pool, sizeBytes);
    marks().release("pool", pool);
  }
  sanitizer().beforeStreamEnds(kStreamA);
  launch(allocate(4), 32);  // Brings the table up to date.
  EXPECT_EQ(owner(pool).sizeAndFlags, abi::makeEntry(pool, 300, 0).sizeAndFlags);
  EXPECT_EQ(abi::stateOf(launch(pool, 1).bounds), abi::RootState::Freed);
}

TEST_F(PoolTest, WhatAReplayLeavesInAGraphsPoolMayBeUsed) {
  const uint64_t above = seam(MarkKind::GraphTensor);
  marks().release("pool", above);
  EXPECT_EQ(launch(above + 64, 32).variant, "plain");
  EXPECT_EQ(launch(above + 64, 128).bounds.size, 512U);
  copy({.to = {above, 0, 512}});
  EXPECT_EQ(text(), "");
}

TEST_F(PoolTest, CopiesAreCheckedAgainstBlocks) {
  const uint64_t above = seam();
  copy({.to = {above, 0, 512}});
  EXPECT_EQ(text(), "");
  copy({.to = {above - 512, 0, 1024}});
  EXPECT_EQ(onlyFinding().kind, Kind::OutOfBounds);
  marks().release("pool", above);
  copy({.to = {above, 0, 4}}, 34);
  EXPECT_EQ(findings().back().kind, Kind::UseAfterFree);
}

TEST_F(PoolTest, AProgramsPoolMaySetRunsOfBlocksAndFreedOnes) {
  const uint64_t above = seam(MarkKind::Program);
  copy({.to = {above - 512, 0, 1024}});
  marks().release("pool", above);
  copy({.to = {above, 0, 512}});
  EXPECT_EQ(text(), "");
  copy({.to = {above - 512, 0, 513}});
  EXPECT_EQ(onlyFinding().kind, Kind::OutOfBounds);
}

TEST_F(PoolTest, HeldBlocksComeBackOldestFirstAndWithinTheLimit) {
  options = "quarantine_mb=1";
  const uint64_t pool = allocate(4 * kMiB);
  const auto hold = [&](const void* owner, uint64_t offsetBytes, uint64_t sizeBytes) {
    marks().mark("pool", pool + offsetBytes, sizeBytes);
    return marks().hold("pool", owner, pool + offsetBytes);
  };
  EXPECT_TRUE(hold(this, 0, kMiB / 2));
  EXPECT_TRUE(hold(this, kMiB / 2, kMiB / 2));
  EXPECT_EQ(marks().reclaim(this, Need::Due), 0U);
  EXPECT_FALSE(hold(this, 2 * kMiB, kMiB + 1));
  EXPECT_TRUE(hold(&pool, kMiB, 1));
  EXPECT_EQ(marks().reclaim(&pool, Need::Due), 0U);
  EXPECT_EQ(marks().reclaim(this, Need::Due), pool);
  EXPECT_EQ(marks().reclaim(this, Need::Due), 0U);
  EXPECT_EQ(marks().reclaim(this, Need::All), pool + kMiB / 2);
  EXPECT_EQ(marks().reclaim(this, Need::All), 0U);
  EXPECT_EQ(abi::stateOf(launch(pool + kMiB, 1).bounds), abi::RootState::Freed);
}

TEST_F(PoolTest, ABlockThatIsHeldTwiceComesBackOnce) {
  const uint64_t above = seam(MarkKind::Program);
  EXPECT_TRUE(marks().hold("pool", this, above));
  EXPECT_TRUE(marks().hold("pool", this, above));
  EXPECT_EQ(onlyFinding().kind, Kind::DoubleFree);
  EXPECT_EQ(marks().reclaim(this, Need::All), above);
  EXPECT_EQ(marks().reclaim(this, Need::All), 0U);
}

TEST_F(PoolTest, NothingIsHeldDuringACapture) {
  const uint64_t above = seam();
  beginCapture(kStreamA);
  EXPECT_FALSE(marks().holderFor(above));
  EXPECT_FALSE(marks().hold("pool", this, above));
}

TEST_F(PoolTest, AnEventHoldsABlockUntilItIsOldOrIsWaitedFor) {
  options = "quarantine_mb=1";
  const uint64_t pool = allocate(2 * kMiB);
  HoldingEvents& events = sanitizer().holdingEvents;
  const std::array<int, 3> handles{};
  for (const int& event : handles) {
    const uint64_t block = pool + (&event - handles.data()) * kMiB / 2;
    marks().mark("pool", block, kMiB / 4, MarkKind::Tensor);
    const StreamHandle ours = marks().holderFor(block).value_or(PoolMarks::Holder{}).stream;
    EXPECT_EQ(events.record(this, kStreamA), std::nullopt);
    EXPECT_EQ(events.record(&event, ours), kSuccess);
  }
  const auto& [oldest, middle, newest] = handles;
  EXPECT_EQ(events.query(&oldest), kSuccess);
  EXPECT_EQ(events.query(&middle), kNotReady);
  EXPECT_EQ(events.wait(&middle), kSuccess);
  EXPECT_EQ(events.query(&middle), kSuccess);
  EXPECT_EQ(events.query(&newest), kNotReady);
  // The pool may use an event again, for a stream of the program's.
  EXPECT_EQ(events.record(&oldest, kStreamA), std::nullopt);
  EXPECT_EQ(events.query(&oldest), std::nullopt);
}

}  // namespace
}  // namespace cudamem::test
