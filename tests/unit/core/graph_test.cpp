// What a graph's kernel nodes run, as their memory and their graph come and go.

#include "sanitizer_fixture.h"

namespace cudamem::test {
namespace {

constexpr auto kSucceeds = [] { return kSuccess; };

// The graph has one node, which launches 32 threads of `fill`.
class GraphTest : public SanitizerTest {
 protected:
  void SetUp() override { sanitizer().memory.setObservation(Observation::FromTheStart); }

  KernelNode& nodeWith(uint64_t root) {
    argument = root;
    backend.kernelNodes = {{.node = &argument,
                            .kernel = &backend.functions.at("fill"),
                            .params = params,
                            .shape = {{1, 1, 1}, {32, 1, 1}, 0},
                            .isPatchable = true}};
    return backend.kernelNodes.front();
  }
  void instantiate(Graphs::LaunchedBy by = Graphs::LaunchedBy::Host) {
    sanitizer().graphs.instantiate(at(20, "cudaGraphInstantiate"), &exec, &graph, by, kSucceeds);
  }

  // "exec:full" for a patch, and "full" for a change in the program's graph.
  std::string takeChanges() {
    std::string text;
    for (const auto& [kernel, isInExec, given] : std::exchange(backend.nodeChanges, {})) {
      text += std::string(text.empty() ? "" : " ") + (isInExec ? "exec:" : "") +
              (kernel == "fill" ? "own" : kernel.substr(14, kernel.size() - 17));
      if (kernel != "fill") bounds = given;
    }
    return text;
  }
  std::string changesAtReplay() {
    replay(kStreamA, exec);
    return takeChanges();
  }

  uint64_t argument = 0;
  void* params[1] = {&argument};
  GraphMemoryUse graph;
  const void* exec = &argument;
  abi::Bounds bounds{};
};

TEST_F(GraphTest, AProvedNodeRunsUntouchedAndItsReplayCostsNothing) {
  nodeWith(allocate(128));
  instantiate();
  EXPECT_EQ(takeChanges(), "plain own");
  const int uploads = backend.uploads;
  for (int round = 0; round < 3; ++round) {
    free(allocate(64));
    EXPECT_EQ(changesAtReplay(), "");
  }
  EXPECT_EQ(backend.uploads, uploads);
}

TEST_F(GraphTest, ANodeThatIsNotProvedGetsItsBounds) {
  nodeWith(allocate(124));
  instantiate();
  EXPECT_EQ(takeChanges(), "full own");
  EXPECT_EQ(bounds, (abi::Bounds{argument, 124}));
}

TEST_F(GraphTest, ANodeIsPatchedIfTheProgramMayHoldItsParameters) {
  nodeWith(allocate(128)).mayBeLent = true;
  instantiate();
  EXPECT_EQ(takeChanges(), "exec:plain");

  nodeWith(argument);
  sanitizer().memory.setObservation(Observation::FromNowOn);
  instantiate();
  EXPECT_EQ(takeChanges(), "exec:plain");

  sanitizer().memory.setObservation(Observation::FromTheStart);
  sanitizer().graphs.noteLentParams();
  instantiate();
  EXPECT_EQ(takeChanges(), "exec:plain");
}

TEST_F(GraphTest, ANodeFollowsItsBuffer) {
  const uint64_t block = allocate(128);
  nodeWith(block);
  instantiate();
  takeChanges();
  free(block);
  EXPECT_EQ(changesAtReplay(), "exec:full");
  EXPECT_EQ(abi::stateOf(bounds), abi::RootState::Freed);
  EXPECT_EQ(changesAtReplay(), "");

  for (const auto& [sizeBytes, expected] : {std::pair(64U, "exec:full"), {256U, "exec:plain"}}) {
    sanitizer().allocator.emptyQuarantines();
    ASSERT_EQ(allocate(sizeBytes), block);
    EXPECT_EQ(changesAtReplay(), expected);
    free(block);
  }
}

TEST_F(GraphTest, AMarkThatWasReleasedDuringTheCaptureStaysValid) {
  const uint64_t block = allocate(4096) + 512;
  beginCapture(kStreamB);
  sanitizer().marks.mark("pool", block, 128);
  sanitizer().marks.release("pool", block);
  nodeWith(block);
  instantiate();
  EXPECT_EQ(takeChanges(), "plain own");
}

TEST_F(GraphTest, ANodeThatWeCouldNotPatchKeepsItsOwnChecksAndGetsTheTable) {
  const uint64_t block = allocate(128);
  nodeWith(block).isPatchable = false;
  instantiate();
  EXPECT_EQ(changesAtReplay(), "");
  EXPECT_EQ(owner(block).size(), 128U);

  nodeWith(block);
  instantiate(Graphs::LaunchedBy::HostOrDevice);
  EXPECT_EQ(takeChanges(), "");
  sanitizer().memory.setObservation(Observation::None);
  instantiate();
  EXPECT_EQ(takeChanges(), "");
}

TEST_F(GraphTest, ARefusedVariantGivesWayToTheKernelsOwnChecks) {
  const uint64_t block = allocate(128);
  nodeWith(block);
  instantiate();
  takeChanges();
  backend.refusedInGraphs = {"fill__cudamem_full_ab"};
  free(block);
  EXPECT_EQ(changesAtReplay(), "exec:own");
  EXPECT_FALSE(device::isLive(owner(block)));
}

TEST_F(GraphTest, AnUpdateThatFailsLeavesTheNodesAsTheyWere) {
  nodeWith(allocate(128));
  instantiate();
  takeChanges();
  EXPECT_EQ(sanitizer().graphs.update({}, exec, &graph, [] { return kInvalidValue; }),
            kInvalidValue);
  EXPECT_EQ(takeChanges(), "");
  free(argument);
  EXPECT_EQ(changesAtReplay(), "exec:full");
}

TEST_F(GraphTest, ThePatchOfANodeIsPlannedAfresh) {
  const KernelNode node = nodeWith(allocate(128));
  instantiate();
  takeChanges();
  const uint64_t before = std::exchange(argument, allocate(64));
  sanitizer().graphs.changeNode({}, exec, node.node,
                                {.kernel = node.kernel, .shape = node.shape, .params = params});
  EXPECT_EQ(takeChanges(), "exec:full");
  EXPECT_EQ(bounds.size, 64U);
  free(before);
  EXPECT_EQ(changesAtReplay(), "");
}

TEST_F(GraphTest, OnlyAnUpdateFromTheSameGraphPinsItsNodes) {
  nodeWith(allocate(128));
  instantiate();
  sanitizer().graphs.update({}, exec, &graph, kSucceeds);
  EXPECT_EQ(takeChanges(), "plain own exec:plain");
  const GraphMemoryUse other;
  sanitizer().graphs.update({}, exec, &other, kSucceeds);
  free(argument);
  EXPECT_EQ(changesAtReplay(), "");
}

TEST_F(GraphTest, AGraphIsKeptUntilNoExecutableOneNeedsItsNodes) {
  nodeWith(allocate(128));
  const void* first = exec;
  instantiate();
  exec = &graph;
  instantiate();
  const auto destroy = [&] {
    backend.destroyGraph(&graph);
    return kSuccess;
  };
  EXPECT_EQ(sanitizer().graphs.destroyGraph({}, &graph, destroy), kSuccess);
  sanitizer().graphs.destroyExec(first, kSucceeds);
  EXPECT_EQ(backend.destroyedGraphs, 0);
  sanitizer().graphs.destroyExec(exec, kSucceeds);
  EXPECT_EQ(backend.destroyedGraphs, 1);
}

TEST_F(GraphTest, ANodeGetsItsOwnChecksBackBeforeItIsOutOfReach) {
  const void* node = nodeWith(allocate(128)).node;
  instantiate();
  sanitizer().graphs.beforeNodeIsDestroyed(node);
  EXPECT_EQ(takeChanges(), "plain own exec:own");
  instantiate();
  sanitizer().graphs.destroyGraph({.route = Route::Observer}, &graph, kSucceeds);
  EXPECT_EQ(takeChanges(), "plain own exec:own");
}

TEST(GraphFrees, FollowTheEdges) {
  // 0 allocates and 2 frees; 4 takes a part again and 6 frees another graph's. 7 is beside them
  // all.
  const std::array<char, 8> nodes{};
  GraphMemoryUse use{.allocations = {{{1000, 2000}, &nodes[0]}, {{1512, 1600}, &nodes[4]}},
                     .frees = {{{1000, 1000}, &nodes[2]}, {{9000, 9000}, &nodes[6]}},
                     .edges = {{&nodes[0], &nodes[7]}}};
  for (size_t i = 0; i < 6; ++i) use.edges.push_back({&nodes[i], &nodes[i + 1]});
  const auto freedAt = [&](uint64_t address) {
    std::string text;
    for (const char& node : nodes) text += GraphFrees(use).isFreedAt(&node, address) ? 'x' : '-';
    return text;
  };
  EXPECT_EQ(freedAt(1000), "--xxxxx-");
  EXPECT_EQ(freedAt(1512), "--xx----");
  EXPECT_EQ(freedAt(1600), "--xx----");
  EXPECT_EQ(freedAt(2000), "--------");
  EXPECT_EQ(freedAt(9000), "------x-");
  use.allocations.push_back({{3000, 3100}, nullptr});
  EXPECT_EQ(freedAt(1000), "--------");
}

}  // namespace
}  // namespace cudamem::test
