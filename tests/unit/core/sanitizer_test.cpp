// Allocating, launching and reading records, from the interceptors' side.

#include <random>

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

using abi::Fault;
using abi::RootState;

using AllocatorTest = SanitizerTest;

TEST_F(AllocatorTest, LeavesAGapBehindEachBlock) {
  const uint64_t first = allocate(512);
  EXPECT_EQ(allocate(512) - first, 512 + abi::kGapBytes);
}

TEST_F(AllocatorTest, DoesNotWrapAHugeSize) {
  EXPECT_EQ(allocate(~uint64_t{0} - 100), 0U);
  EXPECT_EQ(backend.lastError, kOutOfMemory);
}

TEST_F(AllocatorTest, StopsAddingGapsAtTheBudget) {
  backend.properties.memoryBytes = 64 * 2 * abi::kGapBytes;
  const uint64_t first = allocate(512);
  allocate(512);
  EXPECT_EQ(backend.allocations.at(allocate(512)).sizeBytes, 512U);
  free(first);
  sanitizer().allocator.emptyQuarantineIfIdle(*sanitizer().contexts.current());
  EXPECT_EQ(backend.allocations.at(allocate(512)).sizeBytes, 512 + abi::kGapBytes);
}

TEST_F(AllocatorTest, GivesUpQuarantineAndGapBeforeFailing) {
  backend.freeBytes = 100'000;
  free(allocate(50'000));
  EXPECT_NE(allocate(100'000), 0U);
  EXPECT_EQ(backend.lastError, kSuccess);
}

TEST_F(AllocatorTest, HoldsFreedMemoryAndKeepsTheWait) {
  const uint64_t block = allocate(1000);
  EXPECT_EQ(free(block), kSuccess);
  EXPECT_EQ(backend.synchronizations, 1);
  EXPECT_NE(allocate(1000), block);
}

TEST_F(AllocatorTest, ASecondFreeFailsAsItWouldHave) {
  const uint64_t block = allocate(1000);
  free(block);
  EXPECT_EQ(free(block), kInvalidValue);
  EXPECT_EQ(backend.lastError, kInvalidValue);
  EXPECT_TRUE(backend.allocations.contains(block));
}

TEST_F(AllocatorTest, FreesAtOnceAfterAnExport) {
  const uint64_t exported = allocate(1000);
  sanitizer().allocator.markExported(exported + 8);
  free(exported);
  EXPECT_TRUE(backend.allocations.empty());
  EXPECT_EQ(backend.synchronizations, 0);
}

TEST_F(AllocatorTest, HoldsMemoryThatIsFreedBesideACapture) {
  const uint64_t block = allocate(1000);
  beginCapture(kStreamA);
  free(block);
  EXPECT_NE(allocate(1000), block);
}

TEST_F(AllocatorTest, ACaptureEndsWithItsStream) {
  beginCapture(kStreamA);
  sanitizer().beforeStreamEnds(kStreamB);
  EXPECT_TRUE(sanitizer().captures.anyIsOpen());
  sanitizer().beforeStreamEnds(kStreamA);
  EXPECT_FALSE(sanitizer().captures.anyIsOpen());
}

TEST_F(AllocatorTest, AnAsyncFreeNeverWaitsNorOvertakesAnotherStream) {
  options = "quarantine_mb=4";
  const uint64_t first = allocateAsync(600'000, kStreamA);
  const uint64_t second = allocateAsync(600'000, kStreamB);
  const uint64_t third = allocateAsync(600'000, kStreamA);
  free(first, kStreamA);
  free(second, kStreamB);
  EXPECT_TRUE(backend.allocations.contains(first));
  EXPECT_FALSE(backend.allocations.contains(second));
  free(third, kStreamA);
  EXPECT_FALSE(backend.allocations.contains(first));
  EXPECT_TRUE(backend.allocations.contains(third));
  EXPECT_EQ(backend.synchronizations, 0);
}

TEST_F(AllocatorTest, QuarantineHoldsTheNewestFreesThatFit) {
  options = "quarantine_mb=1";
  std::mt19937 random(2);
  std::deque<std::pair<uint64_t, uint64_t>> model;
  uint64_t heldBytes = 0;
  for (int step = 0; step < 500; ++step) {
    const uint64_t sizeBytes = 512 * (1 + random() % 400);
    const uint64_t block = allocate(sizeBytes);
    ASSERT_EQ(free(block), kSuccess);
    model.emplace_back(block, sizeBytes + abi::kGapBytes);
    for (heldBytes += model.back().second; heldBytes > kMiB; model.pop_front()) {
      heldBytes -= model.front().second;
    }
    ASSERT_EQ(backend.allocations.size(), model.size());
    for (const auto& [base, costBytes] : model) ASSERT_TRUE(backend.allocations.contains(base));
  }
}

TEST_F(AllocatorTest, ALoopNeverGetsAnAddressBack) {
  for (const uint64_t sizeBytes : {uint64_t{100}, 300 * kMiB}) {
    const uint64_t first = allocate(sizeBytes);
    free(first);
    for (int round = 0; round < 40; ++round) free(allocate(sizeBytes));
    allocate(sizeBytes);
    EXPECT_EQ(abi::stateOf(launch(first, 32).bounds), RootState::Freed) << sizeBytes;
    EXPECT_EQ(owner(first).flags() & abi::kFreed, abi::kFreed) << sizeBytes;
  }
  EXPECT_GT(backend.freeBytes, (uint64_t{8} << 30) - 310 * kMiB);
}

TEST_F(AllocatorTest, GivesAddressesBackWhenMemoryRunsOut) {
  free(allocate(300 * kMiB));
  EXPECT_EQ(backend.fences.size(), 1U);
  EXPECT_EQ(allocate(uint64_t{9} << 30), 0U);
  EXPECT_TRUE(backend.fences.empty());
}

TEST_F(AllocatorTest, APoolThatMayHaveALimitGetsNoGapAndNoQuarantine) {
  const int pool = 0;
  const auto extraBytes = [&] {
    uint64_t extra = 0;
    uint64_t base = 0;
    sanitizer().allocator.allocate(
        at(24, "cudaMallocFromPoolAsync"), {MemoryKind::StreamOrdered, 512, kStreamA, &pool},
        [&](uint64_t bytes) {
          base = backend.allocate(512 + (extra = bytes), MemoryKind::StreamOrdered);
          return Grant{kSuccess, base, 512, bytes};
        });
    free(base, kStreamA);
    return extra;
  };
  EXPECT_EQ(extraBytes(), 0U);
  sanitizer().allocator.poolCreated(&pool, kMiB);
  EXPECT_EQ(extraBytes(), 0U);
  EXPECT_TRUE(backend.allocations.empty());
  sanitizer().allocator.poolCreated(&pool, 0);
  EXPECT_EQ(extraBytes(), abi::kGapBytes);
}

TEST_F(AllocatorTest, AnUnseenResetForgetsTheContextsMemory) {
  const uint64_t block = allocate(128);
  backend.free(block);
  ++backend.context;
  ASSERT_EQ(backend.allocate(4000), block);
  EXPECT_EQ(launch(block, 1000).variant, "plain");
  EXPECT_EQ(sanitizer().contexts.all()->size(), 1U);
}

TEST_F(AllocatorTest, AResetFreesAllButPoolMemory) {
  const uint64_t block = allocate(128);
  const uint64_t pooled = allocateAsync(128, kStreamA);
  backend.free(block);
  ++backend.context;
  sanitizer().contexts.sweep();
  EXPECT_NE(allocate(128), block);
  EXPECT_EQ(abi::stateOf(launch(block, 32).bounds), RootState::Freed);
  EXPECT_EQ(launch(pooled, 33).bounds.size, 128U);
}

using LaunchTest = SanitizerTest;

TEST_F(LaunchTest, AProvedLaunchRunsUntouchedAndUploadsNothing) {
  const uint64_t block = allocate(128);
  launch(block, 32);
  allocate(128);
  const int uploads = backend.uploads;
  EXPECT_EQ(launch(block, 32).variant, "plain");
  EXPECT_EQ(backend.uploads, uploads);
}

TEST_F(LaunchTest, OneThreadTooManyRunsWithChecks) {
  const uint64_t block = allocate(128);
  const Launched launched = launch(block + 4, 32);
  EXPECT_EQ(launched.variant, "full");
  EXPECT_EQ(launched.bounds.base, block);
  EXPECT_EQ(launched.bounds.size, 128U);
  EXPECT_EQ(launched.header.tag, abi::makeLaunchTag(kKernelId, 1));
  EXPECT_EQ(launch(block + 2, 8).variant, "full");
}

TEST_F(LaunchTest, LeanRunsWhenTheProofCoversSome) {
  defineKernel(0);
  EXPECT_EQ(launch(allocate(128), 32).variant, "lean");
}

TEST_F(LaunchTest, AnyOriginNeedsFullChecksAndTheTable) {
  defineKernel(0);
  options = "origin=0";
  const uint64_t block = allocate(128);
  EXPECT_EQ(launch(block, 32).variant, "full");
  EXPECT_EQ(owner(block).size(), 128U);
  EXPECT_EQ(state().flags, abi::kAnyOrigin);
}

TEST_F(LaunchTest, TellsTheDeviceWhyARootHasNoBounds) {
  const uint64_t block = allocate(128);
  const uint64_t freed = allocate(128);
  free(freed);
  const int onHost = 0;
  EXPECT_EQ(launch(block + 128, 1).bounds.base, block);
  EXPECT_EQ(abi::stateOf(launch(block + 132, 1).bounds), RootState::Unresolved);
  EXPECT_EQ(abi::stateOf(launch(freed, 1).bounds), RootState::Freed);
  EXPECT_EQ(abi::stateOf(launch(0, 1).bounds), RootState::NotDevice);
  EXPECT_EQ(abi::stateOf(launch(addressOf(&onHost), 1).bounds), RootState::NotDevice);
  EXPECT_EQ(abi::stateOf(launch(block + kMiB, 1).bounds), RootState::Unresolved);
}

TEST_F(LaunchTest, RemembersAFreeThatIsNotHeld) {
  options = "quarantine_mb=0";
  const uint64_t block = allocate(128);
  free(block);
  EXPECT_EQ(abi::stateOf(launch(block, 1).bounds), RootState::Freed);
}

TEST_F(LaunchTest, HostMemoryIsValidWhereTheDeviceCanReadIt) {
  backend.properties.readsPageableMemory = true;
  const int onHost = 0;
  EXPECT_EQ(launch(addressOf(&onHost), 1).variant, "plain");
}

TEST_F(LaunchTest, LearnsMemoryThatOtherCodeAllocated) {
  const uint64_t block = backend.allocate(100);
  EXPECT_EQ(launch(block, 32).bounds.size, 100U);
  backend.free(block);
  ASSERT_EQ(backend.allocate(64), block);
  EXPECT_EQ(launch(block, 20).bounds.size, 64U);
}

TEST_F(LaunchTest, NeverChecksAgainstABlockThatWasFreedUnseen) {
  const uint64_t block = allocate(64);
  launch(block, 1);
  backend.free(block);
  ASSERT_EQ(backend.allocate(4000), block);
  EXPECT_EQ(launch(block, 1000).variant, "plain");
}

TEST_F(LaunchTest, ACapturedLaunchKeepsTheKernelsOwnName) {
  backend.capturedStream = kStreamA;
  EXPECT_EQ(launch(allocate(128), 32, kStreamA).variant, "own");
  EXPECT_EQ(sanitizer().launches.count(), 0U);
}

TEST_F(LaunchTest, TheUntouchedKernelDecidesWhetherABlockIsTooLarge) {
  backend.functions["fill__cudamem_full_ab"].maxThreadsPerBlock = 256;
  backend.functions["fill__cudamem_plain_ab"].maxThreadsPerBlock = 512;
  const uint64_t block = allocate(4);
  EXPECT_EQ(launch(block, 256).variant, "full");
  EXPECT_EQ(launch(block, 512).variant, "own");
  EXPECT_EQ(launch(block, 513).variant, "plain");
}

TEST_F(LaunchTest, ACooperativeGridTakesAVariantThatFits) {
  backend.functions["fill__cudamem_full_ab"].registers = 64;
  const LaunchRequest request{.shape = {{8, 1, 1}, {256, 1, 1}, 0}, .isCooperative = true};
  EXPECT_EQ(launch(allocate(4), request).variant, "own");
}

TEST_F(LaunchTest, ARefusedVariantLeavesNoErrorBehind) {
  refused = {"full"};
  const Launched launched = launch(allocate(4), 32);
  EXPECT_EQ(launched.variant, "plain");
  EXPECT_EQ(launched.status, kSuccess);
  EXPECT_EQ(backend.lastError, kSuccess);
  EXPECT_THAT(text(), HasSubstr("fill ran unchecked, launched at /src/demo.cu:25: CUDA refused"));
}

TEST_F(LaunchTest, ASecondTryKeepsAnErrorThatWasNotRead) {
  const uint64_t block = allocate(128);
  launch(block, 32);
  launchNeedsBytes = backend.freeBytes;
  free(allocate(kMiB));
  backend.lastError = kInvalidValue;
  EXPECT_EQ(launch(block, 32).status, kSuccess);
  EXPECT_NE(backend.lastError, kSuccess);
}

TEST_F(LaunchTest, BlocksThatWaitForEachOtherStayOnTheDeviceTogether) {
  defineKernel(abi::kMayWait);
  backend.functions["fill__cudamem_full_ab"].registers = 64;
  const uint64_t block = allocate(4);
  const auto variantFor = [&](uint32_t blocks) {
    return launch(block, {.shape = {{blocks, 1, 1}, {256, 1, 1}, 0}}).variant;
  };
  EXPECT_EQ(variantFor(2), "full");
  EXPECT_EQ(variantFor(8), "own");
  EXPECT_EQ(variantFor(9), "full");
}

TEST_F(LaunchTest, ForgetsWhatALostObserverHadToldIt) {
  bool isObserving = true;
  sanitizer().memory.setObservation(Observation::FromTheStart, {[&] { return isObserving; }});
  const uint64_t block = backend.allocate(64);
  sanitizer().allocator.add({"cuMemAlloc"}, MemoryKind::Device, {block, block + 64});
  isObserving = false;
  backend.free(block);
  ASSERT_EQ(backend.allocate(256), block);
  EXPECT_EQ(launch(block, 64).variant, "plain");
}

TEST_F(LaunchTest, ACopyDoesNotBoundRegisteredMemoryOnADeviceThatReadsAll) {
  backend.properties.readsPageableMemory = true;
  const uint64_t registered = backend.allocate(128, MemoryKind::Registered);
  allocate(4);
  sanitizer().memory.lookUp(registered);
  EXPECT_EQ(launch(registered, 64).variant, "plain");
}

TEST_F(LaunchTest, OnlyAnOrdinaryLaunchOutsideCapturesGoesRoundCudart) {
  const uint64_t block = allocate(4);
  const LaunchRequest ordinary{.shape = {{1, 1, 1}, {32, 1, 1}, 0}, .isOrdinary = true};
  EXPECT_EQ(launch(block, 32).variant, "full");
  EXPECT_EQ(backend.directLaunches, 0);
  EXPECT_EQ(launch(block, ordinary).variant, "");
  EXPECT_EQ(backend.directLaunches, 1);
  backend.capturedStream = kLegacyStream;
  EXPECT_EQ(launch(block, ordinary).variant, "own");
  EXPECT_EQ(backend.directLaunches, 1);
}

TEST_F(LaunchTest, CudartGetsALaunchThatTheDriverRefused) {
  backend.acceptsDirectLaunches = false;
  const Launched launched =
      launch(allocate(4), {.shape = {{1, 1, 1}, {32, 1, 1}, 0}, .isOrdinary = true});
  EXPECT_EQ(backend.directLaunches, 1);
  EXPECT_EQ(launched.variant, "full");
  EXPECT_EQ(launched.status, kSuccess);
}

TEST_F(LaunchTest, ALaunchThatNeedsMemoryGetsTheQuarantines) {
  const uint64_t block = allocate(4);
  launchNeedsBytes = backend.freeBytes;
  free(allocate(kMiB));
  const Launched launched = launch(block, 32);
  EXPECT_EQ(launched.status, kSuccess);
  EXPECT_EQ(launched.variant, "full");
  EXPECT_EQ(backend.lastError, kSuccess);
  EXPECT_TRUE(findings().empty());
}

TEST_F(LaunchTest, VariantsFollowARaisedSharedMemoryLimit) {
  const uint64_t block = allocate(4);
  launch(block, 1);
  backend.functions["fill"].maxDynamicSharedBytes = 100'000;
  launch(block, {.shape = {{1, 1, 1}, {1, 1, 1}, 70'000}});
  EXPECT_EQ(backend.functions["fill__cudamem_full_ab"].maxDynamicSharedBytes, 100'000U);
}

class StreamOrderTest : public SanitizerTest {
 protected:
  void SetUp() override {
    defineKernel(abi::kFullReadsTable);
    sanitizer().memory.setObservation(Observation::FromTheStart);
    backend.busyStreams = {kStreamA, kStreamB};
    block = allocateAsync(4, kStreamA);
    launch(block, 32, kStreamA);
  }
  bool isLive(uint64_t root, uint32_t launch) { return device::isLive(owner(root, launch)); }

  uint64_t block = 0;
};

TEST_F(StreamOrderTest, AFreeHoldsForLaterLaunchesOnly) {
  free(block, kStreamA);
  const uint64_t later = allocate(100);
  EXPECT_EQ(owner(later, 1).size(), 100U);
  launch(later, 32, kStreamB);
  EXPECT_TRUE(isLive(block, 1));
  EXPECT_FALSE(isLive(block, 2));
  EXPECT_TRUE(isLive(block, 0));

  synchronize();
  launch(later, 32, kStreamA);
  EXPECT_FALSE(isLive(block, 0));
}

TEST_F(StreamOrderTest, AReplaySeesAFreeOnceEarlierReadersAreOrderedBeforeIt) {
  free(block, kStreamA);
  replay(kStreamB);
  EXPECT_TRUE(isLive(block, 0));
  sanitizer().order.streamFinished(kStreamB, sanitizer().order.now());
  replay(kStreamA);
  EXPECT_FALSE(isLive(block, 0));
  EXPECT_TRUE(isLive(block, 1));
}

TEST_F(StreamOrderTest, AStuckUploadHoldsUpStreamsAndNotTheHost) {
  const auto& control = *device::at<abi::RingControl>(state().ringControl);
  allocate(100);
  EXPECT_EQ(control.tableVersion, 0U);
  backend.areCopiesStuck = true;
  launch(allocate(100), 32, kStreamB);
  EXPECT_EQ(control.tableVersion, 1U);
  EXPECT_EQ(backend.waitsForCopies, 1);
  backend.areCopiesStuck = false;
  launch(block, 32, kStreamB);
  EXPECT_EQ(backend.waitsForCopies, 1);
}

TEST_F(StreamOrderTest, AGraphsMemoryIsLiveFromItsLaunchToItsFree) {
  const uint64_t base = block + kMiB;
  // Two outputs take the place of a scratch buffer.
  const GraphMemoryUse graph{{{base, base + 8192}, {base, base + 64}, {base + 512, base + 576}},
                             {base}};
  GraphMemory& graphs = sanitizer().graphMemory;
  const void* exec = &graph;
  sanitizer().graphs.define({}, &exec, &graph, [] { return kSuccess; });
  for (int round = 0; round < 2; ++round) {
    replay(kStreamA, &graph);
    graphs.freed(base, 0);
    EXPECT_EQ(launch(base + 512, 32, kStreamA).bounds.size, 8192U);
    graphs.freed(base + 512, 0);
    EXPECT_EQ(abi::stateOf(launch(base + 512, 32, kStreamA).bounds), RootState::Freed);
  }
}

TEST_F(StreamOrderTest, AGraphThatIsLaunchedUnseenKeepsWhatIsFreedBehindIt) {
  sanitizer().memory.setObservation(Observation::None);
  backend.capturedStream = kStreamB;
  launch(block, 32, kStreamB);
  synchronize();
  free(block, kStreamA);
  EXPECT_EQ(owner(allocate(100)).size(), 100U);
  EXPECT_TRUE(isLive(block, 0));
  synchronize();
  EXPECT_FALSE(isLive(block, 0));
}

TEST_F(LaunchTest, RefusesAnotherVersionsImage) {
  backend.globals["fill__cudamem_info"][0] = std::byte{99};
  EXPECT_EXIT(launch(0, 1), testing::ExitedWithCode(64), "version 99 .* rebuild it");
}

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
