// The blocks that a program's own allocator marks inside its allocations.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/calls/bad_free.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/memory/holding_events.h"
#include "core/memory/pool_quarantine.h"
#include "core/stacks/call_stack.h"
#include "core/state/contexts.h"
#include "core/state/waiter.h"
#include "core/streams/captures.h"

namespace cudamem::core {

enum class MarkKind : uint8_t {
  Program,
  Tensor,       // From a framework's pool.
  GraphTensor,  // From one whose blocks replays hand on without telling it.
};

// Thread-safe. A mark outside any known allocation is ignored, since the pool may be host memory.
class PoolMarks {
 public:
  struct Parts {
    Backend& backend;
    StackDepot& stacks;
    AddressSpace& memory;
    LaunchLog& launches;
    Captures& captures;
    Waiter& waiter;
    bool tracksWrites;
    PoolQuarantine& quarantine;
    HoldingEvents& events;
    const std::atomic<bool>& isExiting;
    BadFreeParts frees;
  };

  PoolMarks(const Parts& parts, Contexts& contexts) : parts_(parts), contexts_(contexts) {}

  // `api` is never freed.
  void mark(const char* api, uint64_t base, uint64_t sizeBytes, MarkKind kind = MarkKind::Program);
  void release(const char* api, uint64_t base);
  // Releases the block. If this gives true, the pool must not reuse it until `reclaim` gives it.
  bool hold(const char* api, const void* pool, uint64_t base);
  // Zero if there is none.
  uint64_t reclaim(const void* pool, PoolQuarantine::Need need);
  // For a pool that is about to release the block: the stream to wait for, as HoldingEvents says.
  struct Holder {
    int device;
    StreamHandle stream;
  };
  std::optional<Holder> holderFor(uint64_t base);

  void setName(uint64_t base, std::string_view name);
  // Makes all of the range plain pool memory again.
  void clear(abi::AddressRange range);

 private:
  void forgetContents(const Block& mark);
  std::optional<Block> liveMarkAt(uint64_t base);

  const Parts parts_;
  Contexts& contexts_;
};

}  // namespace cudamem::core
