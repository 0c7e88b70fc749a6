// The host's call stack, as checked code reports it, as Python has it or as return addresses, and a
// depot that numbers stacks.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "abi/entry_points.h"
#include "core/stacks/host_call.h"
#include "core/stacks/python_frames.h"
#include "report/finding.h"

namespace cudamem::core {

// These work on the calling thread's stack, at any time in the life of the process.
uint32_t pushFrame(const abi::HostFrame* frame);
void popFrames(uint32_t depth);
// Outermost first.
std::span<const abi::HostFrame* const> currentFrames();

// Zero is the empty stack.
using StackId = uint32_t;

// Thread-safe. It copies the text of checked code's frames, so such a stack outlives its library.
// Return addresses are resolved only when a report needs them.
class StackDepot {
 public:
  StackDepot();

  // The calling thread's stack, with the call's site innermost. A repeat is cheap.
  StackId capture(const HostCall& call);
  [[nodiscard]] Stack stack(StackId id) const;

  // For when a library is unloaded, and another's frames may come to lie at the same addresses.
  static void forgetAddresses();

 private:
  using FrameList = std::vector<const Frame*>;
  using Instructions = std::vector<uintptr_t>;

  StackId intern(std::span<const abi::HostFrame* const> frames);
  StackId intern(std::span<const PythonCall> calls);
  StackId intern(std::span<const uintptr_t> instructions);
  StackId internLocked(FrameList list);

  mutable std::mutex mutex_;
  std::set<Frame> frames_;
  std::map<FrameList, StackId> ids_;
  std::map<Instructions, StackId> unresolvedIds_;
  std::unordered_map<uint64_t, StackId> pythonIds_;  // These two by fingerprints.
  std::unordered_map<uint64_t, const Frame*> pythonFrames_;
  std::vector<std::variant<const FrameList*, const Instructions*>> stacks_;
};

}  // namespace cudamem::core
