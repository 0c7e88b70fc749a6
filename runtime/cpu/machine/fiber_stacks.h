// The stacks of one worker's device threads. They are the device's local memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cudamem::cpu {

class FiberStacks {
 public:
  // Takes all stacks back, and sees to it that each has at least this size.
  void reset(uint64_t sizeBytes);

  // Returns a stack's top.
  uint64_t take();
  // The caller may go on using the stack until the next take().
  void giveBack(uint64_t top) { free_.push_back(top); }

  // Below a top.
  [[nodiscard]] uint64_t sizeBytes() const { return sizeBytes_; }

 private:
  struct Stack {
    uint64_t base;
    uint64_t top;
  };

  uint64_t sizeBytes_ = 0;
  std::vector<Stack> all_;
  size_t used_ = 0;
  std::vector<uint64_t> free_;
};

}  // namespace cudamem::cpu
