// The allocation map behind its lock, with what the driver and the recent past can add to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "core/allocation_map.h"
#include "core/backend.h"
#include "core/host_memory.h"

namespace cudamem::core {

// A pointer among a launch's arguments, and what it may reach.
struct Root {
  uint64_t address = 0;
  abi::Bounds bounds{0, 0};
  bool isReadOnly = false;
  bool isShadowed = false;

  [[nodiscard]] bool isLive() const { return bounds.size != 0; }
  [[nodiscard]] bool is(abi::RootState state) const {
    return !isLive() && abi::stateOf(bounds) == state;
  }
};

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

  void setObservation(Observation observation) { observation_ = observation; }
  [[nodiscard]] bool isObserved() const { return observation_ != Observation::None; }
  [[nodiscard]] bool isComplete() const { return observation_ == Observation::FromTheStart; }

  // Asks the driver about an address that the map lacks. A repeat takes no lock.
  Root resolve(uint64_t address, const DeviceProperties& device);
  // The live block that holds all of the range, as a root at its beginning.
  std::optional<Root> enclosing(abi::AddressRange range);
  // The block whose extent holds the address, learning and confirming it if need be.
  std::optional<Block> lookUp(uint64_t address);

  // Adds the allocation that the driver has at this address. False if it has none.
  bool learn(uint64_t address);
  // Whether the map was right about the address. If not, it is now.
  bool confirm(uint64_t address);
  void confirmLearned();

  // Takes a block out of the map, for memory that goes back to the driver, and remembers it a
  // while.
  std::optional<Block> retire(uint64_t base, StackId freed);
  // The newest such block that held the address.
  std::optional<Block> recall(uint64_t address);
  // The innermost block or mark at the address, as of a launch, whether or not it has since gone.
  std::optional<Block> describe(uint64_t address, uint64_t launch);
  void forgetContext(ContextId context);
  bool wentWithContext(uint64_t base);

 private:
  std::optional<Root> resolveKnown(uint64_t address);
  Root resolveUnknown(uint64_t address, const DeviceProperties& device);
  void insertLearned(const PointerInfo& info, uint64_t address);
  HostMemory classify(uint64_t address);

  Backend& backend_;
  const uint64_t instance_;
  std::atomic<Observation> observation_ = Observation::None;
  std::atomic<bool> hasLearned_ = false;

  std::mutex mutex_;
  AllocationMap map_;
  std::deque<Block> history_;     // Oldest first.
  std::deque<uint64_t> learned_;  // Their bases, oldest first. Some may be gone.
  std::vector<abi::Entry> entries_;
  std::unordered_set<uint64_t> wentWithContext_;
};

}  // namespace cudamem::core
