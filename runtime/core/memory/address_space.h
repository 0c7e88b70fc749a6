// The allocation map behind its lock, with what the driver and the recent past can add to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "backend/backend.h"
#include "core/memory/allocation_map.h"
#include "support/host_memory.h"

namespace cudamem::core {

// A pointer among a launch's arguments, and what it may reach.
struct Root {
  uint64_t address = 0;
  abi::Bounds bounds{0, 0};
  // The pool block that it points into, if `bounds` take in a neighbour that it may be meant for.
  abi::Bounds atSeam{0, 0};
  bool isReadOnly = false;
  bool hasDetail = false;  // A shadow or rows, against which each access is judged.
  bool isMapping = false;
  bool isSparse = false;
  bool isForeign = false;   // The launcher sets it, from the next.
  ContextId privateTo = 0;  // See Block.

  bool operator==(const Root&) const = default;
  [[nodiscard]] bool isLive() const { return bounds.size != 0; }
  [[nodiscard]] bool is(abi::RootState state) const {
    return !isLive() && abi::stateOf(bounds) == state;
  }
};

// A graph may replay with marks that its pool has released since the capture.
enum class Viewer : uint8_t { Launch, Graph };

// Whether we are told of every allocation and free, by whatever code.
enum class Observation : uint8_t {
  None,  // A block may have been freed unseen, so it is confirmed with the driver before use.
  FromNowOn,
  FromTheStart,
};

// Thread-safe, and never calls the backend with its lock held.
class AddressSpace {
 public:
  explicit AddressSpace(Backend& backend);

  // Runs `use` on the map under the lock.
  template <class Use>
  auto with(Use use) {
    const std::lock_guard lock(mutex_);
    return use(map_);
  }
  // For a DeviceTable.
  AllocationMap& map() { return map_; }
  std::mutex& mutex() { return mutex_; }
  // Held from finding a gap of Device memory in the map until a write to it is in a stream. A block
  // that is being retired waits for that.
  [[nodiscard]] std::shared_lock<std::shared_mutex> keepGaps() {
    return std::shared_lock(gapMutex_);
  }

  struct Observer {
    std::function<bool()> isAttached;   // A profiler may detach it without a word.
    std::function<bool()> followWaits;  // True the first time. Hearing of them is not free.
  };
  void setObservation(Observation observation, Observer observer = {});
  // For when there is stream-ordered memory. Returns whether waits went unseen until now.
  bool followWaits() const { return observer_.followWaits && observer_.followWaits(); }
  // Asks whether it is attached, and forgets what only the observer could have kept true if it is
  // gone.
  void checkObserver();
  // A device that reads pageable memory may rightly go past what was registered, so from now on
  // registrations are no blocks.
  void notePageableAccess() { hasPageableAccess_ = true; }
  [[nodiscard]] bool isObserved() const { return observation_ != Observation::None; }
  [[nodiscard]] bool isComplete() const { return observation_ == Observation::FromTheStart; }

  // Asks the driver about an address that the map lacks. A launch's repeat takes no lock.
  Root resolve(uint64_t address, const DeviceProperties& device, Viewer viewer = Viewer::Launch);
  // The live block that holds all of the range, as a root at its beginning.
  std::optional<Root> enclosing(abi::AddressRange range);
  // The block whose extent holds the address, as far as the map knows.
  std::optional<Block> find(uint64_t address);
  // The same, learning and confirming it if need be.
  std::optional<Block> lookUp(uint64_t address);

  // Adds the allocation that the driver has at this address. False if it has none.
  bool learn(uint64_t address);
  // Whether the map was right about the address. If not, it is now.
  bool confirm(uint64_t address);
  void confirmLearned();

  // Takes a block out of the map, for memory that goes back to the driver, and remembers it a
  // while.
  std::optional<Block> retire(uint64_t base, StackId freed);
  // Shows the block as freed although CUDA has its memory back, until another takes its place. The
  // caller must be sure that we will hear of that one.
  void keepAsReleased(Block block, StackId freed);
  // Both, for stream-ordered memory.
  void retireToPool(const Block& block, StackId freed);
  // For when the addresses of a pool's freed memory may come to be used for anything.
  void forgetReleasedPoolMemory();
  // The newest retired block that held the address.
  std::optional<Block> recall(uint64_t address);
  // The innermost block or mark at the address, as of a launch, whether or not it has since gone.
  std::optional<Block> describe(uint64_t address, uint64_t launch);
  // Returns the allocations that went with it, held ones included.
  std::vector<Block> forgetContext(ContextId context);
  // Whether the allocation went with its context and has not been freed since. Now it has.
  bool freeAfterContext(uint64_t base);
  [[nodiscard]] std::vector<Block> neverFreedBeforeContext();

 private:
  std::optional<Root> resolveKnown(uint64_t address, Viewer viewer = Viewer::Launch);
  Root resolveUnknown(uint64_t address, const DeviceProperties& device);
  void insertLearned(const PointerInfo& info, uint64_t address);
  void remember(const Block& block, StackId freed);
  HostMemory classify(uint64_t address);

  Backend& backend_;
  const uint64_t instance_;
  std::atomic<Observation> observation_ = Observation::None;
  Observer observer_;
  std::atomic<bool> hasLearned_ = false;
  std::atomic<bool> hasPageableAccess_ = false;

  std::shared_mutex gapMutex_;
  std::mutex mutex_;
  AllocationMap map_;
  std::deque<Block> history_;     // Oldest first.
  std::deque<uint64_t> learned_;  // Their bases, oldest first. Some may be gone.
  std::vector<abi::Entry> entries_;
  std::unordered_map<uint64_t, Block> wentWithContext_;
};

}  // namespace cudamem::core
