// Puts gaps behind the program's allocations and holds freed ones back, without changing CUDA's
// answers.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "backend/backend.h"
#include "core/calls/bad_free.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/memory/fences.h"
#include "core/memory/graph_memory.h"
#include "core/stacks/call_stack.h"
#include "core/state/contexts.h"
#include "core/state/waiter.h"
#include "core/streams/stream_order.h"
#include "support/function_ref.h"
#include "support/options.h"

namespace cudamem::core {

struct AllocationRequest {
  MemoryKind kind = MemoryKind::Device;
  uint64_t sizeBytes = 0;      // For a pitched allocation, an estimate.
  StreamHandle stream = 0;     // For stream-ordered memory,
  const void* pool = nullptr;  // as is this, if the call names one.
};

// The result of asking CUDA for some more than the program did.
struct Grant {
  Status status = kSuccess;
  uint64_t base = 0;
  uint64_t sizeBytes = 0;
  uint64_t extraBytes = 0;
  uint64_t pitchBytes = 0;  // If it has rows,
  uint64_t widthBytes = 0;  // of this much.
};

// Which family of functions a free belongs to.
enum class Deallocator : uint8_t { Device, Host, StreamOrdered };

// Thread-safe. The functions that take the real call return what CUDA would have without us.
class Allocator {
 public:
  struct Parts {
    const Options& options;
    Backend& backend;
    StackDepot& stacks;
    AddressSpace& memory;
    StreamOrder& order;
    LaunchLog& launches;
    Fences& fences;
    GraphMemory& graphMemory;
    const std::atomic<bool>& isExiting;
    BadFreeParts frees;
  };

  using Allocate = FunctionRef<Grant(uint64_t extraBytes)>;
  using Free = FunctionRef<Status(uint64_t address)>;

  // An address that CUDA refuses, for provoking an error that the driver would no longer see.
  static constexpr uint64_t kBadAddress = 1;

  // While one lives, what the thread allocates is a pool's, all of whose blocks will be marked. A
  // gap would cost it a page, and guard nothing.
  class ForPool {
   public:
    ForPool() { ++depth; }
    ~ForPool() { --depth; }
    ForPool(const ForPool&) = delete;
    ForPool& operator=(const ForPool&) = delete;

    static bool isSo() { return depth != 0; }

   private:
    constinit static inline thread_local unsigned depth = 0;
  };

  Allocator(const Parts& parts, Contexts& contexts, Waiter& waiter);

  Status allocate(const HostCall& call, const AllocationRequest& request, Allocate allocate);
  Status free(const HostCall& call, Deallocator family, uint64_t address, StreamHandle stream,
              Free free);

  // For any other call that needs device memory: tries again after emptying the quarantine.
  Status retryIfOutOfMemory(const HostCall& call, FunctionRef<Status()> attempt);
  // For one that cannot be tried again: empties the quarantine if that might be in its way.
  void makeRoomFor(const HostCall& call, uint64_t sizeBytes);
  // Whether a call that gave this status is worth trying again, with what this has freed.
  bool makeRoomAfter(Status status);
  // Frees all that is held, waiting if need be. Returns whether there was any.
  bool emptyQuarantines();
  // Frees what can be without waiting. Returns how many bytes are still held.
  uint64_t emptyQuarantineIfIdle(ContextState& context);
  // The same for stream-ordered memory alone.
  void returnToPools(ContextState& context);
  // For before a kernel is loaded. Never waits.
  void makeRoomForCode(ContextState& context);
  // How much of a memory pool's use is gaps and quarantine.
  uint64_t overheadInPool(const void* pool);

  // Gaps and quarantine would count against a pool's maxSize, so only memory from a default pool,
  // or from one that is known to have none, gets them.
  void poolCreated(const void* pool, uint64_t maxBytes);
  void poolDestroyed(const void* pool);

  // Records memory that has no gap and is never held back.
  void add(const HostCall& call, MemoryKind kind, abi::AddressRange range);
  // The same for memory of another process, which begins at the address.
  void addImported(const HostCall& call, MemoryKind kind, uint64_t address);
  void addRegistration(const HostCall& call, uint64_t base, uint64_t sizeBytes);
  // The reverse, for an allocation or registration that begins there, and for part of a mapping.
  void remove(const HostCall& call, uint64_t base);
  void unmap(abi::AddressRange range);
  // Keeps the block out of quarantine, since another process may wait for it to be freed.
  void markExported(uint64_t address);

 private:
  [[nodiscard]] uint64_t chooseExtraBytes(const AllocationRequest& request,
                                          ContextState* context) const;
  Block describe(const HostCall& call, MemoryKind kind, abi::AddressRange range);
  bool mayHaveLimit(const AllocationRequest& request, ContextState* context);
  Grant ask(const HostCall& call, uint64_t extraBytes, Allocate allocate);
  Status watchFree(const HostCall& call, uint64_t address, StreamHandle stream, Free free);
  void noteStreamOrderedUse(StreamHandle stream);
  Status freeUnusual(const HostCall& call, uint64_t address, const std::optional<Block>& block,
                     Free free);
  bool hold(ContextState& owner, const Block& block, StackId stack, const StreamInfo& stream);
  void release(ContextState& owner, const Quarantine::Held& held, StreamHandle stream);
  void releaseAll(ContextState& context);
  Status freeForGood(const Block& block, StackId stack, Free free);
  void retire(const Block& block, StackId stack);
  void refundGap(const Block& block);

  const Parts parts_;
  Contexts& contexts_;
  Waiter& waiter_;

  std::mutex mutex_;
  // Adjacent registrations are one block in the map. Their ends, by their beginnings.
  std::map<uint64_t, uint64_t> registrations_;
  std::set<const void*> unlimitedPools_;
};

}  // namespace cudamem::core
