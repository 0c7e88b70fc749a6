// What the host finds by itself, with the numbers and advice that it gives.

#include <thread>

#include "core/kernels/launch_failure.h"
#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

FailedLaunch failed(const Dim3& grid, const Dim3& block, uint32_t sharedBytes = 0) {
  return {
      .shape = {grid, block, sharedBytes},
      .device = {.multiprocessors = 132, .sharedBytesWithOptIn = 232448, .computeCapability = 90},
      .kernel = FunctionAttributes{.registers = 32}};
}

TEST(LaunchFailure, NamesTheBrokenLimitOnTheShape) {
  const auto explain = [](const Dim3& grid, const Dim3& block) {
    return explainLaunchFailure(failed(grid, block));
  };
  EXPECT_THAT(explain({1, 1, 1}, {33, 33, 1}),
              HasSubstr("block of 33x33 = 1089 threads; this device allows 1024"));
  EXPECT_THAT(explain({1, 1, 1}, {2048, 1, 1}), HasSubstr("block of 2048 threads; this device"));
  EXPECT_THAT(explain({1, 1, 1}, {1, 1, 65}), HasSubstr("blockDim.z is 65; this device allows 64"));
  EXPECT_THAT(explain({1, 70000, 1}, {8, 1, 1}),
              HasSubstr("gridDim.y is 70000; this device allows 65535: put it on x"));
  EXPECT_THAT(explain({~0U, 1, 1}, {8, 1, 1}), HasSubstr("as a signed number it is -1"));
  EXPECT_THAT(explain({0, 1, 1}, {8, 1, 1}),
              HasSubstr("grid of 0 blocks is empty: skip the launch"));
  EXPECT_THAT(explain({1, 1, 1}, {8, 0, 1}), HasSubstr("block of 8x0 threads is empty"));
  EXPECT_EQ(explain({1, 65535, 1}, {1024, 1, 1}), "");
}

TEST(LaunchFailure, CountsRegisters) {
  FailedLaunch launch = failed({1, 1, 1}, {1024, 1, 1});
  launch.kernel = {.maxThreadsPerBlock = 512, .registers = 127};
  EXPECT_EQ(
      explainLaunchFailure(launch),
      "127 registers x 1024 threads exceeds 65536: use at most 512 threads, or __launch_bounds__");
  launch.shape.block[0] = 513;
  EXPECT_THAT(explainLaunchFailure(launch), HasSubstr("513 threads, rounded up to 81920, exceeds"));
  launch.launchBounds = 256;
  EXPECT_THAT(explainLaunchFailure(launch), HasSubstr("__launch_bounds__(256): use at most 256"));
}

TEST(LaunchFailure, AddsStaticAndDynamicSharedMemory) {
  FailedLaunch launch = failed({1, 1, 1}, {32, 1, 1}, 48000);
  launch.kernel = {.staticSharedBytes = 4096, .maxDynamicSharedBytes = 45056};
  EXPECT_THAT(explainLaunchFailure(launch),
              HasSubstr("4096 static + 48000 dynamic = 52096 bytes of shared memory; the kernel's "
                        "limit is 49152: first call cudaFuncSetAttribute(kernel, "
                        "cudaFuncAttributeMaxDynamicSharedMemorySize, 48000)"));
  launch.shape.dynamicSharedBytes = 230000;
  EXPECT_THAT(explainLaunchFailure(launch), HasSubstr("this device allows 232448 at most"));
}

TEST(LaunchFailure, SizesACooperativeGrid) {
  FailedLaunch launch = failed({265, 1, 1}, {1024, 1, 1});
  launch.cooperativeBlocksPerMultiprocessor = 2;
  EXPECT_THAT(explainLaunchFailure(launch),
              HasSubstr("265 blocks; only 264 can run at once (2 on each of 132 multiprocessors)"));
}

TEST(LaunchFailure, NamesTheMissingArchitecture) {
  FailedLaunch launch = failed({1, 1, 1}, {1, 1, 1});
  launch.status = 209;
  EXPECT_THAT(explainLaunchFailure(launch), HasSubstr("--cuda-gpu-arch=sm_90"));
}

TEST(LaunchFailure, TellsABadStreamFromAnUnregisteredKernel) {
  FailedLaunch launch = failed({1, 1, 1}, {1, 1, 1});
  launch.status = 400;
  EXPECT_THAT(explainLaunchFailure(launch), HasSubstr("the stream is destroyed"));
  launch.kernel.reset();
  EXPECT_THAT(explainLaunchFailure(launch), HasSubstr("after its static constructors"));
}

class HostChecksTest : public SanitizerTest {
 protected:
  // Whether the real call was made as the program wrote it.
  bool copy(const Copy& what, Status result = kSuccess) {
    bool wasPerformed = false;
    sanitizer().copies.copy(at(33, "cudaMemcpy"), {&what, 1}, [&](CopyChecker::How how) {
      wasPerformed = how == CopyChecker::How::AsWritten;
      return result;
    });
    return wasPerformed;
  }
  void fail(uint32_t line, const char* api, Status status, uint32_t flags = 0) {
    sanitizer().afterFailure(at(line, api, flags), status);
  }
  void endProcess() {
    sanitizer().beginExit();
    sanitizer().endExit();
  }

  std::array<char, 4096> host{};
};

TEST_F(HostChecksTest, ARefusedLaunchIsReportedOnceAndKeepsItsError) {
  refused = {"plain"};
  EXPECT_EQ(launch(allocate(4), 1025).status, kInvalidValue);
  endProcess();
  EXPECT_EQ(onlyFinding().kind, Kind::InvalidLaunch);
  EXPECT_EQ(onlyFinding().stack.front().line, 25U);
  EXPECT_EQ(backend.lastError, kInvalidValue);
}

TEST_F(HostChecksTest, ACopyMayFillABufferAndNoMore) {
  const uint64_t block = allocate(100);
  EXPECT_TRUE(copy({.to = {block + 50, 0, 50}, .from = {addressOf(&host), 0, 50}}));
  EXPECT_TRUE(copy({.to = {block + 100, 0, 0}}));
  EXPECT_FALSE(copy({.to = {block + 50, 0, 51}, .from = {addressOf(&host), 0, 51}}));
  EXPECT_EQ(onlyFinding().access, abi::AccessKind::Write);
  EXPECT_THAT(text(), HasSubstr("starts at offset 50 and runs 1 byte past the end of a 100-byte"));
}

TEST_F(HostChecksTest, TheLastRowOfACopyNeedsNoPadding) {
  const uint64_t block = allocate(2 * 1024 + 512 + 100);
  EXPECT_TRUE(copy({.from = {block, 0, 100, 2, 512, 3, 1024}}));
  EXPECT_FALSE(copy({.from = {block, 1, 100, 2, 512, 3, 1024}}));
  EXPECT_FALSE(copy({.from = {block, 0, 1, uint64_t{1} << 55 | 1, 512}}));  // Wraps to one byte.
}

TEST_F(HostChecksTest, ACopyFromQuarantineIsAUseAfterFree) {
  const uint64_t block = allocate(100);
  free(block);
  EXPECT_FALSE(copy({.from = {block, 0, 4}}));
  EXPECT_EQ(onlyFinding().kind, Kind::UseAfterFree);
}

TEST_F(HostChecksTest, AWrongDirectionIsAFindingOnlyIfCudaMinds) {
  const Copy backwards{{allocate(100), 0, 4}, {addressOf(&host), 0, 4}, Direction::DeviceToHost};
  copy(backwards);
  EXPECT_TRUE(findings().empty());
  copy(backwards, kInvalidValue);
  EXPECT_THAT(text(), HasSubstr("cudaMemcpyDeviceToHost, but the destination is device memory and "
                                "the source is host memory"));
}

TEST_F(HostChecksTest, UninitPoisonsAndCopiesMarkTheShadow) {
  options = "uninit=1";
  const uint64_t block = allocate(1024);
  const uint64_t shadow = block + abi::shadowOffset(1024);
  copy({.to = {block, 8, 10, 2, 512}});
  using Fill = FakeBackend::Fill;
  EXPECT_THAT(backend.fills,
              testing::ElementsAre(Fill{block, 1024, abi::kPoisonByte}, Fill{shadow, 1024, 0},
                                   Fill{shadow + 8, 10, 1}, Fill{shadow + 520, 10, 1}));
  const Launched launched = launch(block, 32);
  EXPECT_EQ(launched.variant, "full");
  EXPECT_EQ(launched.bounds.size, 0U);
  EXPECT_NE(state().fastDirectory, state().directory);
  EXPECT_NE(owner(block).flags() & abi::kShadowed, 0);
}

TEST_F(HostChecksTest, UninitCostsNothingForABlockThatWasSetWhole) {
  options = "uninit=1";
  const uint64_t block = allocate(1024);
  copy({.to = {block, 0, 1024}});
  EXPECT_EQ(launch(block, 32).variant, "plain");
  copy({.to = {block, 0, 4}, .from = {allocate(4), 0, 4}});
  EXPECT_EQ(launch(block, 32).variant, "full");
}

TEST_F(HostChecksTest, ADownloadMustFitItsHeapBlock) {
  const uint64_t block = allocate(kMiB);
  for (const size_t words : {25, 100'000}) {
    // Each word looks like the header of a small block.
    std::vector<uint64_t> array(words, 33);
    const auto download = [&](size_t first, uint64_t sizeBytes) {
      return copy({.to = {addressOf(&array[first]), 0, sizeBytes}, .from = {block, 0, sizeBytes}});
    };
    for (size_t first = 0; first < 20; ++first) EXPECT_TRUE(download(first, 8 * (words - first)));
    EXPECT_FALSE(download(0, 8 * words + 4096));
  }
  EXPECT_EQ(onlyFinding().allocation->sizeBytes, 200U);
}

TEST_F(HostChecksTest, AFilterThatMatchesNothingSaysSo) {
  options = "kernels=Fill";
  launch(allocate(4), 32);
  endProcess();
  EXPECT_THAT(text(),
              HasSubstr("kernels='Fill' matches none of the kernels that ran, such as fill"));
}

TEST_F(HostChecksTest, ADoubleFreeGivesAllThreePlaces) {
  options = "quarantine_mb=0";
  const uint64_t block = allocate(100);
  free(block);
  free(block, 0, 31);
  const Finding finding = onlyFinding();
  EXPECT_EQ(finding.kind, Kind::DoubleFree);
  EXPECT_EQ(finding.stack.front().line, 31U);
  EXPECT_EQ(finding.allocation->allocated.front().line, 24U);
  EXPECT_EQ(finding.allocation->freed.front().line, 30U);
}

TEST_F(HostChecksTest, AnInteriorFreeLeavesTheBufferLive) {
  const uint64_t block = allocate(100);
  EXPECT_EQ(free(block + 12), kInvalidValue);
  EXPECT_EQ(free(block), kSuccess);
  EXPECT_EQ(onlyFinding().kind, Kind::InvalidFree);
  EXPECT_THAT(text(), HasSubstr("cudaFree of a pointer 12 bytes into a buffer"));
}

TEST_F(HostChecksTest, FreeingWhatAResetFreedIsNoFinding) {
  const uint64_t block = allocate(100);
  backend.free(block);
  ++backend.context;
  sanitizer().contexts.sweep();
  EXPECT_EQ(free(block), kInvalidValue);
  EXPECT_EQ(text(), "");
}

class RaceTest : public HostChecksTest {
 protected:
  void SetUp() override {
    sanitizer().memory.setObservation(Observation::FromTheStart);
    backend.busyStreams = {kStreamA, kStreamB};
    block = allocateAsync(128, kStreamA);
    order().recordEvent(&early, backend.describeStream(kStreamB));
    launch(block, 32, kStreamB);
    order().recordEvent(&late, backend.describeStream(kStreamB));
    launch(allocate(128), 32, kStreamB);
  }
  StreamOrder& order() { return sanitizer().order; }
  bool racesOn(StreamHandle stream) {
    free(block, stream);
    return !findings().empty();
  }

  uint64_t block = 0;
  int early = 0;  // Events.
  int late = 0;
};

TEST_F(RaceTest, AFreeThatOvertakesAnotherStreamsKernelIsAUseAfterFree) {
  order().waitForEvent(backend.describeStream(kStreamA), &early);
  ASSERT_TRUE(racesOn(kStreamA));
  EXPECT_EQ(onlyFinding().stack.front().line, 17U);
  EXPECT_EQ(onlyFinding().launch->index, 1U);
  EXPECT_THAT(text(), HasSubstr("make the freeing stream wait for an event"));
}

TEST_F(RaceTest, TheKernelsOwnStreamIsOrdered) { EXPECT_FALSE(racesOn(kStreamB)); }

TEST_F(RaceTest, AnEventOrdersIt) {
  order().waitForEvent(backend.describeStream(kStreamA), &late);
  EXPECT_FALSE(racesOn(kStreamA));
}

TEST_F(RaceTest, WaitingForAThirdStreamThatWaitedOrdersIt) {
  order().waitForEvent(backend.describeStream(0xc0), &late);
  order().streamFinished(0xc0, order().now());
  EXPECT_FALSE(racesOn(kStreamA));
}

TEST_F(RaceTest, AWaitForASignalMayOrderEvenLaterKernels) {
  order().waitForSignal(backend.describeStream(kStreamA));
  launch(block, 32, kStreamB);
  EXPECT_FALSE(racesOn(kStreamA));
}

TEST_F(RaceTest, APlainFreeOfPoolMemoryWaitsForNoKernel) {
  ASSERT_TRUE(racesOn(0));
  EXPECT_THAT(text(), HasSubstr("cudaFree of a pool's memory does not wait for this kernel"));
}

TEST_F(RaceTest, AKernelThatIsOverCannotRace) {
  backend.busyStreams.clear();
  EXPECT_FALSE(racesOn(kStreamA));
}

TEST_F(RaceTest, UnseenWaitsGetTheBenefitOfTheDoubt) {
  sanitizer().memory.setObservation(Observation::None);
  EXPECT_FALSE(racesOn(kStreamA));
}

TEST_F(HostChecksTest, OnlyAFailureThatNobodySeesIsAnApiError) {
  fail(50, "cudaSetDevice", 101);
  fail(51, "cudaSetDevice", 101, abi::kResultDiscarded);
  fail(52, "cudaGetLastError", 101);
  fail(53, "cudaStreamQuery", kNotReady, abi::kResultDiscarded);
  fail(54, "cudaSetDevice", 101, abi::kResultDiscarded);
  fail(54, "cudaSetDevice", 101, abi::kResultDiscarded);
  endProcess();
  EXPECT_EQ(onlyFinding().stack.front().line, 54U);
  EXPECT_EQ(onlyFinding().count, 2U);
  EXPECT_THAT(text(), HasSubstr("cudaSetDevice failed with error 101, and the result is ignored"));
}

TEST_F(HostChecksTest, AnErrorThatALaterOneHidesWasNotSeen) {
  fail(50, "cudaSetDevice", 101, abi::kResultDiscarded);
  fail(51, "cudaEventRecord", 400);
  fail(52, "cudaGetLastError", 400);
  EXPECT_EQ(onlyFinding().stack.front().line, 50U);
}

TEST_F(HostChecksTest, AWrappersCallerDecidesWhetherTheResultIsDropped) {
  for (const uint32_t flags : {0U, uint32_t{abi::kResultDiscarded}}) {
    const abi::HostFrame caller{"/src/demo.cu", "main", 60 + flags, 1, flags};
    const uint32_t depth = pushFrame(&caller);
    fail(50, "cudaSetDevice", 101, abi::kResultReturned);
    popFrames(depth);
  }
  endProcess();
  EXPECT_EQ(onlyFinding().stack.back().line, 62U);
}

TEST_F(HostChecksTest, AllApiErrorsIncludesThoseThatAreChecked) {
  options = "api_errors=all";
  fail(50, "cudaSetDevice", 101);
  EXPECT_EQ(onlyFinding().kind, Kind::ApiError);
}

TEST_F(HostChecksTest, OutOfMemoryListsWhoHoldsTheMost) {
  allocate(100, MemoryKind::Device, 0, 20);
  for (int i = 0; i < 3; ++i) allocate(1000);
  const HostCall call = at(21, "cudaMalloc", abi::kResultDiscarded);
  allocate(static_cast<uint64_t>(-256));
  sanitizer().afterFailure(call, kOutOfMemory);
  endProcess();
  EXPECT_THAT(onlyFinding().notes,
              testing::ElementsAre(HasSubstr("which is -256 as a signed number"),
                                   HasSubstr("3000 bytes in 3 allocations from /src/demo.cu:24"),
                                   HasSubstr("100 bytes in 1 allocation from /src/demo.cu:20")));
}

TEST_F(HostChecksTest, LeaksAreGroupedByPlaceAndLeaveOutLibraries) {
  options = "leaks=1";
  for (int i = 0; i < 9; ++i) allocate(1024);
  const uint64_t late = allocate(8, MemoryKind::Device, 0, 20);
  const uint64_t foreign = backend.allocate(64);
  sanitizer().allocator.add({"cuMemAlloc"}, MemoryKind::Device, {foreign, foreign + 64});
  sanitizer().beginExit();
  free(late);
  sanitizer().endExit();
  EXPECT_EQ(onlyFinding().count, 9U);
  EXPECT_THAT(text(), HasSubstr("9216 bytes in 9 allocations by cudaMalloc never freed"));
}

TEST_F(HostChecksTest, ADeathInUncheckedCodeIsReportedOnceAtItsLaunch) {
  defineKernel(abi::kExempt);
  launch(0, 1);
  backend.deviceStatus = kIllegalAddress;
  synchronize();
  fail(50, "cudaFree", kIllegalAddress, abi::kResultDiscarded);
  endProcess();
  EXPECT_EQ(onlyFinding().kind, Kind::DeviceFault);
  EXPECT_EQ(onlyFinding().launch->stack.front().line, 25U);
  EXPECT_THAT(text(), HasSubstr("ran unchecked, as it has disable_sanitizer_instrumentation"));
}

TEST_F(HostChecksTest, ADeathWithNothingInFlightPointsAtLibraries) {
  launch(allocate(4), 1);
  synchronize();
  backend.deviceStatus = kIllegalAddress;
  synchronize();
  EXPECT_EQ(onlyFinding().stack.front().line, 40U);
  EXPECT_THAT(text(), HasSubstr("look at the arguments of the library calls"));
}

TEST_F(HostChecksTest, ATrapExplainsTheDeathThatFollows) {
  record(launch(allocate(4), 32), abi::Fault::Trap, 0);
  backend.deviceStatus = kLaunchFailure;
  synchronize();
  EXPECT_EQ(onlyFinding().kind, Kind::Trap);
}

TEST_F(HostChecksTest, AWatchdogTimeoutIsExplained) {
  launch(allocate(4), 1);
  backend.deviceStatus = kLaunchTimeout;
  synchronize();
  EXPECT_EQ(onlyFinding().kind, Kind::Hang);
  EXPECT_THAT(text(), HasSubstr("watchdog"));
}

TEST_F(HostChecksTest, AHangIsNamedWhileItRuns) {
  options = "hang_s=0.01";
  const auto runFor20Ms = [&](Status status) {
    backend.eventStatus = status;
    launch(allocate(4), 1);
    sanitizer().tick();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    sanitizer().tick();
  };
  runFor20Ms(kSuccess);
  EXPECT_TRUE(findings().empty());
  runFor20Ms(kNotReady);
  EXPECT_EQ(onlyFinding().launch->index, 2U);
  EXPECT_THAT(text(), HasSubstr("fill is still running after 0.01 s"));
}

TEST_F(HostChecksTest, ACrashStillReportsWhatIsInTheRing) {
  const uint64_t block = allocate(100);
  record(launch(block, 32), abi::Fault::OutOfBounds, block + 100, 9);
  sanitizer().beforeCrash();
  EXPECT_EQ(onlyFinding().count, 8U);
}

TEST_F(HostChecksTest, ASkippedKernelRunsUntouchedAndIsCounted) {
  const std::string summary = testing::TempDir() + "cudamem_summary_" + std::to_string(getpid());
  options = "skip_kernels=^fi stats=1 summary=" + summary;
  EXPECT_EQ(launch(allocate(4), 32).variant, "plain");
  endProcess();
  EXPECT_THAT(text(), HasSubstr("0 launches checked, 1 unchecked"));
  EXPECT_THAT(text(), HasSubstr("1 launch of fill: it is excluded by the options"));
  std::string line;
  std::getline(std::ifstream(summary), line);
  std::filesystem::remove(summary);
  EXPECT_EQ(line, R"({"checked_launches":0,"checked_tensors":false,"kernels":[{"name":"fill",)"
                  R"("reason":"it is excluded by the options","unchecked_launches":1}],"pid":)" +
                      std::to_string(getpid()) +
                      R"(,"unchecked_launches":1,"unlogged_findings":0})");
}

TEST_F(HostChecksTest, TheDeviceIsToldWhichSitesAreSuppressed) {
  const std::string path = testing::TempDir() + "cudamem_suppressions_" + std::to_string(getpid());
  std::ofstream(path) << "misaligned:demo.cu\n";
  options = "suppressions=" + path;
  defineKernel(0);
  EXPECT_EQ(launch(allocate(128), 32).variant, "full");
  std::filesystem::remove(path);
  ASSERT_EQ(state().suppressionCount, 1U);
  const abi::Suppression entry = *device::at<abi::Suppression>(state().suppressions);
  EXPECT_EQ(entry.key, abi::makeHandle(kModuleId, 0));
  EXPECT_EQ(entry.faultMask, 1U << static_cast<unsigned>(abi::Fault::Misaligned));
}

TEST_F(HostChecksTest, DeviceMallocGetsTrackingSizedByTheHeap) {
  defineKernel(0, abi::kUsesDeviceHeap);
  backend.limits[Limit::HeapBytes] = 48 * kMiB;
  launch(allocate(4), 1);
  EXPECT_EQ(state().heapBytes, 32 * kMiB);
  EXPECT_EQ(state().heapQuarantineBytes, 6 * kMiB);
  EXPECT_EQ(*device::at<uint64_t>(state().heap + 32 * kMiB - 8), 0U);
}

TEST_F(HostChecksTest, RecursionGetsALargerStackThatTheProgramDoesNotSee) {
  defineKernel(abi::kUnboundedStack);
  launch(allocate(4), 1);
  Provisions& provisions = sanitizer().contexts.current()->provisions();
  EXPECT_EQ(backend.limits[Limit::StackBytes], 4096U);
  EXPECT_EQ(provisions.stackLimitAsSet(4096), 1024U);

  backend.limits[Limit::StackBytes] = 2048;
  provisions.onStackLimitSet();
  launch(allocate(4), 1);
  EXPECT_EQ(backend.limits[Limit::StackBytes], 7168U);
  EXPECT_EQ(state().stackBytes, 2048U);
  EXPECT_TRUE(provisions.giveBackStack());
  EXPECT_EQ(backend.limits[Limit::StackBytes], 2048U);

  backend.limits[Limit::StackBytes] = 32 * kKiB;
  provisions.onStackLimitSet();
  launch(allocate(4), 1);
  EXPECT_EQ(backend.limits[Limit::StackBytes], 97 * kKiB);

  backend.limits[Limit::StackBytes] = 128 * kKiB;
  launch(allocate(4), 1);
  EXPECT_EQ(state().stackBytes, 128 * kKiB);
}

}  // namespace
}  // namespace cudamem::test
