// Many threads at once. This is built with ThreadSanitizer, which fails the test for a race.

#include <thread>

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

using ThreadsTest = SanitizerTest;

TEST_F(ThreadsTest, AllocateLaunchWaitAndFreeTogether) {
  defineKernel(abi::kLeanReadsTable | abi::kFullReadsTable | abi::kUnboundedStack);
  options = "quarantine_mb=1";
  sanitizer().memory.setObservation(Observation::FromTheStart);
  launch(allocate(4), 1);
  const auto work = [this](uint32_t index) {
    const StreamHandle stream = kStreamA + index;
    for (uint32_t round = 0; round < 100; ++round) {
      const bool isAsync = round % 2 == 0;
      const uint32_t count = 1 + round + 100 * index;
      const uint64_t sizeBytes = 4 * uint64_t{count} + (round % 25 == 1 ? 2 * kMiB : 0);
      const uint64_t block = isAsync ? allocateAsync(sizeBytes, stream) : allocate(sizeBytes);
      if (round % 7 == 0) sanitizer().marks.mark("pool", block, sizeBytes);
      EXPECT_EQ(launch(block, count, stream).bounds.size, sizeBytes);
      if (round % 10 == 0) replay(stream);
      if (round % 9 == 0) synchronize();
      EXPECT_EQ(free(block, isAsync ? stream : 0), kSuccess);
    }
  };
  {
    const std::jthread watcher([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        sanitizer().tick();
        sanitizer().allocator.emptyQuarantineIfIdle(*sanitizer().contexts.current());
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    });
    std::array<std::jthread, 8> threads;
    for (uint32_t index = 0; index < threads.size(); ++index)
      threads[index] = std::jthread(work, index);
  }
  EXPECT_EQ(sanitizer().launches.count(), 1 + 8 * 110U);
  EXPECT_EQ(text(), "");
}

TEST_F(ThreadsTest, ReportTogether) {
  const uint64_t block = allocate(100);
  {
    std::array<std::jthread, 4> threads;
    for (uint32_t index = 0; index < threads.size(); ++index) {
      threads[index] = std::jthread([this, block, index] {
        for (int round = 0; round < 50; ++round) free(block + 4, 0, 30 + index % 2);
      });
    }
  }
  ASSERT_EQ(findings().size(), 2U);
  EXPECT_EQ(findings().front().count, 100U);
}

}  // namespace
}  // namespace cudamem::test
