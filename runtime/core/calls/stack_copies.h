// A graph's copies to and from local variables of the host, which each replay uses again.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "core/findings/findings.h"
#include "core/stacks/live_frame.h"

namespace cudamem::core {

struct StackCopy {
  LiveFrame frame;
  StackId described = 0;
  const char* api = "";
  abi::AccessKind access = abi::AccessKind::Read;
  uint64_t address = 0;
  uint64_t sizeBytes = 0;
};

// Keeps them from the call that describes one until its graph is instantiated. Thread-safe.
class StackCopies {
 public:
  StackCopies(StackDepot& stacks, Findings& findings) : stacks_(stacks), findings_(findings) {}

  // Does nothing unless the address is on the caller's stack.
  void note(const HostCall& call, abi::AccessKind access, uint64_t address, uint64_t sizeBytes);
  // Those at the pointers that a graph's nodes copy.
  std::vector<StackCopy> take(std::span<const uint64_t> pointers);
  // For before a replay.
  void reportIfGone(const StackCopy& copy, const Launch& replay);

 private:
  StackDepot& stacks_;
  Findings& findings_;
  std::mutex mutex_;
  std::map<uint64_t, StackCopy> described_;
};

}  // namespace cudamem::core
