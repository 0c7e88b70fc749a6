#include "device/tensor_map.h"

#include <gtest/gtest.h>

namespace cudamem::device {
namespace {

constexpr uint64_t kBase = 0x7f0012340000;

// 40 rows of 100 floats, 512 bytes apart, in tiles of 16 rows of 64.
TensorMap matrix() {
  TensorMap map{{static_cast<uint32_t>(kBase), kBase >> 32, 1 << 4 | 7 << 7, 512 >> 4}};
  map.words[8] = 100 - 1;
  map.words[9] = 40 - 1;
  map.words[13] = (64 - 1) << 24;
  map.words[14] = 16 - 1;
  return map;
}

std::pair<uint64_t, uint64_t> lastRow(const TensorMap& map, int32_t x, int32_t y) {
  const TileRow row = lastRowOf(map, {x, y, 0, 0, 0});
  return {row.sizeBytes != 0 ? row.address - kBase : 0, row.sizeBytes};
}

TEST(TensorMap, ATileIsClippedToTheExtents) {
  using Row = std::pair<uint64_t, uint64_t>;
  EXPECT_EQ(lastRow(matrix(), 0, 0), Row(15 * 512, 256));
  EXPECT_EQ(lastRow(matrix(), 64, 32), Row(39 * 512 + 256, 144));
  EXPECT_EQ(lastRow(matrix(), -60, -15), Row(0, 16));
  for (const auto& [x, y] : {std::pair(100, 0), {0, 40}, {0, -16}, {INT32_MAX, INT32_MIN}})
    EXPECT_EQ(lastRow(matrix(), x, y), Row(0, 0));
  EXPECT_EQ(static_cast<uint64_t>(matrix().spanBytes()), 39 * 512 + 400U);
}

TEST(TensorMap, ABoxCountsOnlyTheAxesThatTheMapHas) {
  TensorMap map = matrix();
  map.words[14] |= 9 << 8;
  EXPECT_EQ(map.boxBytes(), 16 * 64 * sizeof(float));
}

TEST(TensorMap, AHugeTensorDoesNotWrap) {
  TensorMap map = matrix();
  map.words[3] = 0;
  map.words[7] = 1;
  map.words[9] = 1U << 28;
  EXPECT_EQ(map.strideBytes(1), uint64_t{1} << 36);
  EXPECT_GT(map.spanBytes(), UINT64_MAX);
}

TEST(TensorMap, OneThatWeCannotFollowTouchesNothing) {
  for (const auto& [word, bits] : {std::pair(2, 1U << 11), {2, 8U << 7}, {13, 1U << 3}}) {
    TensorMap map = matrix();
    map.words[word] |= bits;
    EXPECT_EQ(lastRow(map, 0, 0).second, 0U);
  }
}

}  // namespace
}  // namespace cudamem::device
