#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <thread>

#include "core/stacks/call_stack.h"
#include "core/stacks/live_frame.h"

namespace cudamem::core {
namespace {

[[gnu::noinline]] StackId captureIn(StackDepot& depot) {
  const volatile StackId id = depot.capture({.route = Route::Interposer});
  return id;
}

uint32_t lineInTest(const Stack& stack) {
  const auto isTest = [](const Frame& frame) {
    return frame.function.find("TestBody") != std::string::npos;
  };
  const auto found = std::ranges::find_if(stack, isTest);
  return found != stack.end() ? found->line : 0;
}

TEST(StackDepot, ReturnAddressesTellCallersApartAndResolveToLines) {
  StackDepot depot;
  std::set<StackId> ids;
  for (volatile int round = 0; round < 3; round = round + 1) {
    const std::pair first(captureIn(depot), __LINE__);
    const std::pair second(captureIn(depot), __LINE__);
    for (const auto& [id, line] : {first, second}) {
      EXPECT_EQ(lineInTest(depot.stack(id)), static_cast<uint32_t>(line));
      ids.insert(id);
    }
  }
  EXPECT_EQ(ids.size(), 2U);
}

[[gnu::noinline]] bool visitFrame(std::optional<LiveFrame>& frame) {
  volatile int local = 0;
  if (!frame) frame = LiveFrame::holding(reinterpret_cast<uintptr_t>(&local));
  return frame.value().hasReturned() || local != 0;
}

[[gnu::noinline]] bool visitOtherFrame(const LiveFrame& frame) {
  const volatile bool hasReturned = frame.hasReturned();
  return hasReturned;
}

TEST(LiveFrame, HasReturnedUnlessTheSameFunctionIsInItsPlace) {
  std::optional<LiveFrame> frame;
  EXPECT_FALSE(visitFrame(frame));
  EXPECT_FALSE(visitFrame(frame));
  const LiveFrame gone = frame.value_or(LiveFrame());
  EXPECT_TRUE(gone.hasReturned());
  EXPECT_TRUE(visitOtherFrame(gone));
  std::jthread([&] { EXPECT_FALSE(gone.hasReturned()); }).join();
  EXPECT_FALSE(LiveFrame::holding(reinterpret_cast<uintptr_t>(std::make_unique<int>().get())));
}

TEST(StackDepot, ALineWithARelativePathIsStillThePrograms) {
  StackDepot depot;
#line 700 "folder/source.cpp"
  const Stack stack = depot.stack(captureIn(depot));
  EXPECT_EQ(lineInTest(stack), 700U);
}

}  // namespace
}  // namespace cudamem::core
