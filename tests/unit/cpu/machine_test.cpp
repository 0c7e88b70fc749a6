#include <gmock/gmock.h>

#include "cpu/machine/arena.h"
#include "cpu/machine/block_scheduler.h"
#include "cpu/machine/device_printf.h"

namespace cudamem::cpu {
namespace {

using testing::ElementsAre;

constexpr uint32_t kNobody = BlockScheduler::kNobody;

class Scheduling : public testing::Test {
 protected:
  // Gives turns to `step` until nobody can run, and returns who ran.
  template <class Step>
  std::vector<uint32_t> run(Step step, size_t turns = 1000) {
    std::vector<uint32_t> order;
    for (uint32_t thread = 0; order.size() < turns && (thread = block_->next()) != kNobody;) {
      order.push_back(thread);
      step(thread);
    }
    return order;
  }

  std::unique_ptr<BlockScheduler> block_ = std::make_unique<BlockScheduler>();
};

TEST_F(Scheduling, ABarrierDoesNotWaitForThreadsThatExit) {
  block_->reset(40);
  run([&](uint32_t t) { t < 3 ? block_->arrive(t, {0, 0, t != 0}) : block_->exit(t); }, 40);
  EXPECT_THAT(run([&](uint32_t t) { block_->exit(t); }), ElementsAre(0, 1, 2));
  EXPECT_EQ(block_->result(0), 2U);
  EXPECT_FALSE(block_->stuckThread());
}

TEST_F(Scheduling, ACountThatIsNeverReachedIsADeadlock) {
  block_->reset(32);
  EXPECT_EQ(run([&](uint32_t t) { block_->arrive(t, {1, 64}); }).size(), 32U);
  EXPECT_EQ(block_->stuckThread(), 0U);
}

TEST_F(Scheduling, LanesThatYieldTakeTurns) {
  block_->reset(3);
  EXPECT_THAT(run([&](uint32_t t) { block_->yield(t); }, 7), ElementsAre(0, 1, 2, 0, 1, 2, 0));
}

TEST_F(Scheduling, LanesFurtherBackConvergeFirst) {
  block_->reset(4);
  run([&](uint32_t t) { block_->converge(t, t % 2 == 0 ? 9 : 5); }, 4);
  EXPECT_THAT(run([&](uint32_t t) { block_->exit(t); }), ElementsAre(1, 3, 0, 2));
  EXPECT_EQ(block_->result(1), 0b1010U);
  EXPECT_EQ(block_->result(2), 0b0101U);
}

TEST_F(Scheduling, AWarpOperationEndsWhenItsLastLaneExits) {
  block_->reset(3);
  const auto ballot = [&](uint32_t t) { block_->join(t, {WarpOperation::Ballot, ~0U, t}); };
  run([&](uint32_t t) { t < 2 ? ballot(t) : block_->exit(t); }, 3);
  EXPECT_EQ(block_->next(), 0U);
  EXPECT_EQ(block_->result(0), 0b10U);
}

TEST(RangeAllocator, MergesWhatIsReleased) {
  RangeAllocator range(0x1000, 3 * 512, 512);
  const uint64_t blocks[] = {range.allocate(1), range.allocate(512), range.allocate(0)};
  EXPECT_THAT(blocks, ElementsAre(0x1000, 0x1200, 0x1400));
  EXPECT_EQ(range.allocate(1), 0U);
  EXPECT_EQ(range.release(0x1001), 0U);
  for (const int index : {0, 2, 1}) EXPECT_EQ(range.release(blocks[index]), 512U);
  EXPECT_EQ(range.allocate(~uint64_t{0}), 0U);
  EXPECT_EQ(range.allocate(1536), 0x1000U);
}

TEST(DevicePrintf, ReadsPackedArgumentsAndNeverWrites) {
  const struct {
    int width = 4;
    int number = -7;
    int letter = 'x';
    double real = 0.5;
    const char* text = "hi";
    long long big = 1LL << 40;
  } packed;
  const Printed printed = formatDevicePrintf("%*d%c %.2f %s %llx %n 100%% %",
                                             reinterpret_cast<const std::byte*>(&packed));
  EXPECT_EQ(printed.text, "  -7x 0.50 hi 10000000000 %n 100% %");
  EXPECT_EQ(printed.arguments, 6);
}

}  // namespace
}  // namespace cudamem::cpu
