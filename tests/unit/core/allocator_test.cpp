// Gaps, quarantine and resets, from the interceptors' side.

#include <random>

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

using abi::RootState;

using AllocatorTest = SanitizerTest;

TEST_F(AllocatorTest, LeavesAGapBehindEachBlock) {
  const uint64_t first = allocate(512);
  EXPECT_EQ(allocate(512) - first, 512 + abi::kGapBytes);
}

TEST_F(AllocatorTest, ManySmallBlocksGetShortGapsAndNeverTouch) {
  sanitizer().memory.setObservation(Observation::FromTheStart);
  // The fake backend's search for room is too slow for so many.
  uint64_t next = allocate(kMiB) + 2 * kMiB;
  const auto allocateNext = [&] {
    const uint64_t base = next;
    sanitizer().allocator.allocate(at(24, "cudaMalloc"), {MemoryKind::Device, 128},
                                   [&](auto extra) {
                                     next += 128 + extra;
                                     return Grant{kSuccess, base, 128, extra};
                                   });
    return next - base;
  };
  const uint64_t whole = allocate(128);
  for (uint64_t count = 1; count < GapBudget::kSmallBlocks; ++count)
    ASSERT_EQ(allocateNext(), 512 + abi::kGapBytes);
  EXPECT_EQ(allocateNext(), 1024U);
  EXPECT_EQ(allocateNext(), 1024U);
  EXPECT_EQ(launch(next - 1024, 33).bounds.size, 128U);
  free(whole);
  EXPECT_EQ(allocateNext(), 512 + abi::kGapBytes);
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

}  // namespace
}  // namespace cudamem::test
