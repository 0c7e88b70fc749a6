// Which variant a launch runs and what it is told, from the interceptors' side.

#include "sanitizer_fixture.h"
#include "support/diagnostics.h"

namespace cudamem::test {
namespace {

using abi::RootState;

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

TEST_F(LaunchTest, ATensorMapMustFitItsBufferForTheProofToHold) {
  defineKernel(abi::kProofCoversAll, 0, abi::kRootOfTensorMap);
  const uint64_t block = allocate(256);
  const auto variantFor = [&](uint32_t floats) {
    std::array<uint32_t, 32> map{static_cast<uint32_t>(block), static_cast<uint32_t>(block >> 32),
                                 7 << 7};
    map[8] = floats - 1;
    void* params[] = {map.data()};
    return launch(0, {.shape = {{1, 1, 1}, {1, 1, 1}, 0}, .params = params}).variant;
  };
  EXPECT_EQ(variantFor(64), "plain");
  EXPECT_EQ(variantFor(65), "full");
  free(block);
  EXPECT_EQ(variantFor(64), "full");
}

TEST_F(LaunchTest, ABadTextureCallsForFullChecks) {
  defineKernel(abi::kProofCoversAll | abi::kUsesTextures);
  sanitizer().memory.setObservation(Observation::FromTheStart);
  const uint64_t out = allocate(4);
  const uint64_t texels = allocate(64);
  backend.texture = {.address = texels, .sizeBytes = 64, .elementBytes = 4};
  Textures& textures = sanitizer().contexts.current()->textures();
  textures.add(1);
  EXPECT_EQ(launch(out, 1).variant, "plain");
  free(texels);
  EXPECT_EQ(launch(out, 1).variant, "full");
  textures.remove(1);
  EXPECT_EQ(launch(out, 1).variant, "plain");
}

TEST_F(LaunchTest, LeanRunsWhenTheProofCoversSome) {
  defineKernel(0);
  EXPECT_EQ(launch(allocate(128), 32).variant, "lean");
}

TEST_F(LaunchTest, VerbosityNamesEachVariantOnce) {
  defineKernel(0);
  options = "verbosity=1";
  const uint64_t block = allocate(128);
  core::setVerbosity(1);
  testing::internal::CaptureStderr();
  for (const unsigned threads : {32U, 32U, 33U, 33U}) launch(block, threads);
  const std::string text = testing::internal::GetCapturedStderr();
  core::setVerbosity(0);
  EXPECT_THAT(text, testing::ContainsRegex("runs its lean variant\n.*runs its full"));
  EXPECT_EQ(std::ranges::count(text, '\n'), 2) << text;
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

TEST_F(LaunchTest, RefusesAnotherVersionsImage) {
  backend.globals["fill__cudamem_info"][0] = std::byte{99};
  EXPECT_EXIT(launch(0, 1), testing::ExitedWithCode(64), "version 99 .* rebuild it");
}

}  // namespace
}  // namespace cudamem::test
