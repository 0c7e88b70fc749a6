// The host's call stack, as instrumented code reports it, and a depot that numbers stacks.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "abi/entry_points.h"
#include "core/finding.h"

namespace cudamem::core {

// These work on the calling thread's stack, at any time in the life of the process.
uint32_t pushFrame(const abi::HostFrame* frame);
void popFrames(uint32_t depth);
// Outermost first.
std::span<const abi::HostFrame* const> currentFrames();

// Zero is the empty stack.
using StackId = uint32_t;

// Thread-safe. It copies the frames' text, so a stack outlives the library that it came from.
class StackDepot {
 public:
  StackDepot();

  // The calling thread's stack, with `site` (if not null) innermost. A repeat takes no lock.
  StackId capture(const abi::CallSite* site);
  [[nodiscard]] Stack stack(StackId id) const;

  // For when a library is unloaded, and another's frames may come to lie at the same addresses.
  static void forgetAddresses();

 private:
  StackId intern(std::span<const abi::HostFrame* const> frames);

  using FrameList = std::vector<const Frame*>;

  mutable std::mutex mutex_;
  std::set<Frame> frames_;
  std::map<FrameList, StackId> ids_;
  std::vector<const FrameList*> stacks_;
};

}  // namespace cudamem::core
