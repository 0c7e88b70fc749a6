// The device's decisions that are plain C++, at their edges.
#include "device/verdict.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <vector>

#include "abi/window.h"
#include "device/scopes.h"
#include "device/uninit.h"

namespace cudamem::device {
namespace {

constexpr uint64_t kBase = uint64_t{0x7f} << 40;

Request read(uint64_t address, uint64_t sizeBytes, uint8_t flags = 0) {
  return {address, sizeBytes, abi::AccessTraits(abi::AccessKind::Read, 0, flags)};
}

TEST(Verdict, FitsUpToTheLastByteAndDoesNotWrap) {
  EXPECT_TRUE(fits(read(kBase + 4, 3), kBase, 7));
  EXPECT_FALSE(fits(read(kBase + 4, 4), kBase, 7));
  EXPECT_FALSE(fits(read(kBase - 1, 2), kBase, 7));
  EXPECT_FALSE(fits(read(kBase + 4, ~uint64_t{0}), kBase, 7));
}

TEST(Verdict, WordAroundAByteNeedOnlyOverlap) {
  EXPECT_TRUE(fits(read(kBase + 4, 4, abi::kEnclosingWord), kBase, 7));
  EXPECT_FALSE(fits(read(kBase + 8, 4, abi::kEnclosingWord), kBase, 7));
}

TEST(Verdict, UnknownMemoryIsOnlySuspectUnlessItIsKnownToBeInvalid) {
  abi::State state{};
  state.hostOnly[0] = {kBase + 100, kBase + 200};
  const abi::Bounds unknown = abi::rootBounds(kBase, abi::RootState::Unresolved);
  const abi::Bounds null = abi::rootBounds(0, abi::RootState::Unresolved);
  EXPECT_EQ(classifyUnknown(state, kBase, unknown), abi::Fault::Suspect);
  EXPECT_EQ(classifyUnknown(state, kBase + 100, unknown), abi::Fault::InvalidAddress);
  EXPECT_EQ(classifyUnknown(state, uint64_t{1} << 33, null), abi::Fault::NullPointer);
  EXPECT_EQ(classifyUnknown(state, kBase, null), abi::Fault::Suspect);
}

TEST(Window, HoldsExactlyTheIndicesThatFit) {
  for (const uint32_t scale : {1U, 4U, 12U}) {
    for (uint64_t root = kBase - 9; root < kBase + 50; ++root) {
      const abi::WindowInfo info{0, abi::WindowKind::SignedIndex, scale, 0, -3, 5};
      const abi::Window window = abi::windowOf(info, root, {kBase, 41});
      for (int32_t index = -70; index < 70; ++index) {
        const bool isInWindow =
            static_cast<int32_t>(window.low) <= index && index <= static_cast<int32_t>(window.high);
        ASSERT_EQ(isInWindow, fits(read(root + int64_t{index} * scale - 3, 8), kBase, 41));
      }
    }
  }
}

TEST(Window, StopsShortOfWrappingAndIsEmptyWithoutBounds) {
  const abi::WindowInfo info{0, abi::WindowKind::UnsignedIndex, 4, 2, 0, 12};
  EXPECT_EQ(abi::windowOf(info, kBase, abi::kAnyAddress).high, UINT32_MAX - 2);
  const abi::Window none = abi::windowOf(info, kBase, {kBase, 0});
  EXPECT_GT(none.low, none.high);
}

TEST(Scopes, RootAtASeamGetsBothVariables) {
  const std::array<uint64_t, 11> scope{0, 2, 0, 0, 0, kBase, 64, 1, kBase + 64, 64, 2};
  const auto find = [&](uint64_t root) {
    const abi::NamedBounds found = findVariable(reinterpret_cast<uint64_t>(scope.data()), root);
    return std::array{found.base, found.size, found.variable};
  };
  EXPECT_EQ(find(kBase), (std::array<uint64_t, 3>{kBase, 64, 1}));
  EXPECT_EQ(find(kBase + 60), (std::array<uint64_t, 3>{kBase, 128, 1}));
  EXPECT_EQ(find(kBase + 64), (std::array<uint64_t, 3>{kBase, 128, 2}));
  EXPECT_EQ(find(kBase + 128), (std::array<uint64_t, 3>{kBase + 64, 64, 2}));
  EXPECT_EQ(find(kBase + 129)[1], abi::kAnyAddress.size);
}

TEST(Scopes, FramesThatHaveReturnedCountUntilALiveVariableLiesThere) {
  std::array<uint64_t, 5> caller{};
  const auto outer = reinterpret_cast<uint64_t>(caller.data());
  const std::array<uint64_t, 8> callee{outer, 1, 0, 0, 0, kBase, 64, 1};
  leaveScope(reinterpret_cast<uint64_t>(callee.data()), [](uint64_t) { return true; });

  const abi::NamedBounds found = findVariable(outer, kBase + 8);
  EXPECT_TRUE(isPacked({found.base, found.size}, abi::RootState::Ended));
  EXPECT_EQ(unpackBounds({found.base, found.size}, kBase + 8), (abi::Bounds{kBase, 64}));
  const std::array<uint64_t, 8> next{outer, 1, 0, 0, 0, kBase + 32, 16, 2};
  EXPECT_EQ(findVariable(reinterpret_cast<uint64_t>(next.data()), kBase + 8).size,
            abi::kAnyAddress.size);
}

Request write(uint64_t address, uint64_t sizeBytes) {
  return {address, sizeBytes, abi::AccessTraits(abi::AccessKind::Write, 0, 0)};
}

TEST(Shadow, KnowsEachByteAndTrustsWritesThatItDidNotSee) {
  constexpr uint64_t kSizeBytes = 16;
  std::vector<uint64_t> memory((abi::shadowOffset(kSizeBytes) + kSizeBytes) / sizeof(uint64_t));
  std::memset(memory.data(), abi::kPoisonByte, kSizeBytes);
  const auto base = reinterpret_cast<uint64_t>(memory.data());
  const Shadow shadow({base, kSizeBytes}, GlobalMarks{abi::shadowOffset(kSizeBytes)});

  EXPECT_FALSE(shadow.track(write(base, 3)));
  EXPECT_FALSE(shadow.track(read(base, 3)));
  EXPECT_FALSE(shadow.track(read(base, 4)));
  EXPECT_TRUE(shadow.track(read(base + 3, 2)));
  EXPECT_TRUE(shadow.track(read(base + 8, 1)));
  memory[1] = abi::kPoisonByte;
  EXPECT_FALSE(shadow.track(read(base + 8, 1)));
}

}  // namespace
}  // namespace cudamem::device
