// When a stream-ordered free holds for launches and replays, from the interceptors' side.

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

using abi::RootState;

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

TEST_F(StreamOrderTest, StreamOrderedMemoryIsUploadedOnlyForThoseWhoCanUseIt) {
  const int before = backend.uploads;
  for (int round = 0; round < 10; ++round) free(allocateAsync(100, kStreamA), kStreamA);
  const uint64_t next = allocateAsync(100, kStreamA);
  EXPECT_EQ(backend.uploads, before);
  launch(next, 32, kStreamA);
  EXPECT_EQ(owner(next, 2).size(), 100U);

  sanitizer().order.waitForSignal(backend.describeStream(kStreamA));
  EXPECT_EQ(owner(allocateAsync(200, kStreamB), 2).size(), 200U);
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
  const GraphMemoryUse graph{
      {{{base, base + 8192}}, {{base, base + 64}}, {{base + 512, base + 576}}}, {{{base}}}};
  GraphMemory& graphs = sanitizer().graphMemory;
  const void* exec = &graph;
  sanitizer().graphs.instantiate({}, &exec, &graph, Graphs::LaunchedBy::Host,
                                 [] { return kSuccess; });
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

}  // namespace
}  // namespace cudamem::test
