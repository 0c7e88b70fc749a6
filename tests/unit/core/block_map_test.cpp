#include "core/memory/block_map.h"

#include <gtest/gtest.h>

namespace cudamem::core {
namespace {

constexpr uint64_t kStep = 1024;
constexpr uint64_t kCount = 5000;

void add(BlockMap& blocks, uint64_t base, uint64_t sizeBytes) {
  Block block;
  block.base = base;
  block.sizeBytes = sizeBytes;
  blocks.insert(blocks.firstEndingAfter(base), block);
}

TEST(BlockMap, FindsEveryBlockAsItGrowsAndNoneThatHasGone) {
  BlockMap blocks;
  for (uint64_t index = kCount; index > 0; --index) add(blocks, index * kStep, index % 100 + 1);
  for (uint64_t index = 1; index <= kCount; index += 2)
    blocks.erase(blocks.firstEndingAfter(index * kStep));

  for (uint64_t index = 1; index <= kCount; ++index) {
    const Block* found = blocks.startingAt(index * kStep);
    ASSERT_EQ(found != nullptr ? found->sizeBytes : 0, index % 2 == 0 ? index % 100 + 1 : 0);
    ASSERT_EQ(blocks.holding(index * kStep + index % 100), found);
    ASSERT_EQ(blocks.holding(index * kStep + 100), nullptr);
  }
}

TEST(BlockMap, ABlockThatTakesThePlaceOfAnotherHasItsOwnBase) {
  BlockMap blocks;
  add(blocks, kStep, 8);
  blocks.erase(blocks.begin());
  add(blocks, kStep - 8, 64);

  EXPECT_EQ(blocks.startingAt(kStep), nullptr);
  ASSERT_NE(blocks.holding(kStep), nullptr);
  EXPECT_EQ(blocks.holding(kStep)->base, kStep - 8);
}

}  // namespace
}  // namespace cudamem::core
