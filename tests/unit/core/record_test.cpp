// How the records that a kernel leaves become findings.

#include <random>

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

using abi::Fault;

using RecordTest = SanitizerTest;

TEST_F(RecordTest, AWaitReportsTheAccessItsBufferAndItsLaunch) {
  const uint64_t block = allocate(100);
  record(launch(block, 32), Fault::OutOfBounds, block + 100, 7);
  launch(block, 1);
  EXPECT_TRUE(findings().empty());
  synchronize();
  const Finding finding = onlyFinding();
  EXPECT_EQ(finding.kind, Kind::OutOfBounds);
  EXPECT_EQ(finding.stack.front().line, 17U);
  EXPECT_EQ(finding.count, 7U);
  EXPECT_EQ(finding.thread, (Dim3{5, 0, 0}));
  EXPECT_EQ(finding.allocation->allocated.front().line, 24U);
  EXPECT_EQ(finding.launch->stack.front().line, 25U);
  EXPECT_EQ(finding.launch->index, 1U);
  EXPECT_THAT(text(), HasSubstr("0 bytes past the end of a 100-byte buffer: element 25 of 25"));
}

TEST_F(RecordTest, ExitReportsALaunchThatNobodyWaitedForWithItsFinalCount) {
  const uint64_t block = allocate(100);
  record(launch(block, 32), Fault::OutOfBounds, block + 100, 7);
  synchronize();
  device::at<abi::Slot>(state().slots)[0].count = 1000;
  record(launch(block, 32), Fault::Misaligned, block + 1);
  sanitizer().beginExit();
  EXPECT_EQ(sanitizer().endExit(), 66);
  ASSERT_EQ(findings().size(), 2U);
  EXPECT_EQ(findings().front().count, 1000U);
}

TEST_F(RecordTest, ACleanRunKeepsItsStatusAndPrintsNothing) {
  launch(allocate(128), 32);
  sanitizer().beginExit();
  EXPECT_EQ(sanitizer().endExit(), std::nullopt);
  EXPECT_EQ(text(), "");
}

TEST_F(RecordTest, HaltStopsAtTheFirstFinding) {
  options = "halt=1 exitcode=9";
  const uint64_t block = allocate(100);
  record(launch(block, 32), Fault::OutOfBounds, block + 100);
  EXPECT_EXIT(launch(block, 1), testing::ExitedWithCode(9), "");
}

TEST_F(RecordTest, AUseAfterFreeSaysWhereItWasFreed) {
  const uint64_t block = allocate(100);
  free(block);
  record(launch(block, 32), Fault::UseAfterFree, block + 20);
  synchronize();
  EXPECT_EQ(onlyFinding().allocation->freed.front().line, 30U);
}

TEST_F(RecordTest, AJumpIntoAnotherBufferMentionsTheOption) {
  const uint64_t block = allocate(100);
  const uint64_t other = allocate(200);
  record(launch(block, 32), Fault::OutOfBounds, other + 8);
  synchronize();
  EXPECT_THAT(text(), HasSubstr("another live buffer (200 bytes, from /src/demo.cu:24)"));
  EXPECT_THAT(text(), HasSubstr("origin=0"));
}

TEST_F(RecordTest, ASuspectIsAFindingOnlyIfTheContextDies) {
  const uint64_t stray = allocate(100) + 100 + kMiB;
  record(launch(stray, 32), Fault::Suspect, stray);
  synchronize();
  EXPECT_TRUE(findings().empty());

  record(launch(stray, 32), Fault::Suspect, stray);
  backend.deviceStatus = kIllegalAddress;
  synchronize();
  EXPECT_EQ(onlyFinding().kind, Kind::InvalidAddress);
  EXPECT_EQ(onlyFinding().launch->index, 2U);
  EXPECT_THAT(text(), HasSubstr("1048576 bytes past the end of the nearest buffer (100 bytes"));
}

TEST_F(RecordTest, ADeadContextStillGivesAFloorForTheCount) {
  const uint64_t block = allocate(100);
  record(launch(block, 32), Fault::OutOfBounds, block + 100, 100);
  backend.deviceStatus = kLaunchFailure;
  synchronize();
  EXPECT_EQ(findings().at(0).count, 64U);
}

TEST_F(RecordTest, ARepeatWithAnotherBufferIsListedInTheOneFinding) {
  for (const uint32_t line : {20U, 21U, 21U}) {
    const uint64_t block = allocate(100, MemoryKind::Device, 0, line);
    abi::Record& made = record(launch(block, 32), Fault::OutOfBounds, block + 100);
    made.slot = 0;
    made.isRepeat = line != 20 ? 1 : 0;
    synchronize();
  }
  const Finding finding = onlyFinding();
  ASSERT_EQ(finding.others.size(), 1U);
  EXPECT_EQ(finding.others[0].allocation->allocated.front().line, 21U);
  EXPECT_THAT(text(), HasSubstr("demo.cu:17 is also seen with a 100-byte buffer"));
}

TEST_F(RecordTest, StoppedThreadsAddANote) {
  const uint64_t block = allocate(100);
  const Launched launched = launch(block, 32);
  record(launched, Fault::OutOfBounds, block + 100);
  record(launched, Fault::Stopped, block + 100);
  synchronize();
  EXPECT_EQ(findings().size(), 1U);
  EXPECT_THAT(text(), HasSubstr("threads were stopped because they kept faulting"));
}

TEST_F(RecordTest, LostAccessesAreShownAndFailTheRun) {
  launch(allocate(100), 32);
  state().lost = 12345;
  device::at<abi::RingControl>(state().ringControl)->lost = 1;
  sanitizer().beginExit();
  EXPECT_EQ(sanitizer().endExit(), 66);
  EXPECT_THAT(text(), HasSubstr("12345"));
}

TEST_F(RecordTest, TheRingGoesRoundWithoutLosingARecord) {
  const uint64_t block = allocate(100);
  const Launched launched = launch(block, 32);
  for (uint32_t i = 0; i < RecordRing::kRecords + 100; ++i) {
    record(launched, i % 1000 == 0 ? Fault::OutOfBounds : Fault::Suspect, block);
    if (i % 5000 == 0) synchronize();
  }
  synchronize();
  EXPECT_EQ(device::at<abi::RingControl>(state().ringControl)->consumed, state().produced);
  EXPECT_EQ(onlyFinding().count, 17U);
}

TEST_F(RecordTest, CorruptRecordsCannotCrashTheHost) {
  const Launched launched = launch(allocate(100), 32);
  std::mt19937_64 random(3);
  for (int i = 0; i < 500; ++i) {
    abi::Record& made = record(launched, static_cast<Fault>(random() % 14), random());
    for (int damage = 0; damage < 12; ++damage) {
      reinterpret_cast<uint8_t*>(&made)[random() % offsetof(abi::Record, ready)] = random();
    }
  }
  backend.deviceStatus = kIllegalAddress;
  synchronize();
  EXPECT_EQ(sanitizer().endExit(), 66);
}

}  // namespace
}  // namespace cudamem::test
