// The blocks that a program's own allocator marks inside its allocations.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/calls/bad_free.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/stacks/call_stack.h"
#include "core/state/contexts.h"
#include "core/streams/captures.h"

namespace cudamem::core {

// Thread-safe. A mark outside any known allocation is ignored, since the pool may be host memory.
class PoolMarks {
 public:
  struct Parts {
    StackDepot& stacks;
    AddressSpace& memory;
    LaunchLog& launches;
    Captures& captures;
    BadFreeParts frees;
  };

  PoolMarks(const Parts& parts, Contexts& contexts) : parts_(parts), contexts_(contexts) {}

  // `api` is never freed.
  void mark(const char* api, uint64_t base, uint64_t sizeBytes);
  void release(const char* api, uint64_t base);
  void setName(uint64_t base, std::string_view name);
  // Makes all of the range plain pool memory again.
  void clear(abi::AddressRange range);

 private:
  const Parts parts_;
  Contexts& contexts_;
};

}  // namespace cudamem::core
