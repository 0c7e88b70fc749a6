// Every block of memory that we know of, by address, and how each change bears on device tables.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "abi/table.h"
#include "core/memory/block_map.h"
#include "core/memory/watched_addresses.h"
#include "support/range_set.h"

namespace cudamem::core {

// The numbers of the chunks whose leaves a change to the range may alter.
abi::AddressRange chunksNear(abi::AddressRange range);
// Whether the entry, with its gap, comes within kNearBytes of the window.
bool comesNear(abi::Entry entry, abi::AddressRange window);

// What one device table has yet to take from the map. The sets are guarded as the map is.
struct TableChanges {
  static constexpr size_t kMostRanges = 4096;

  std::vector<abi::AddressRange> dirtyRanges;
  RangeSet otherDirtyChunks;  // For the changes that came after kMostRanges.
  // Memory that was given up while a kernel that reads the table may have been in flight.
  RangeSet givenUp;
  std::atomic<bool> isPending = false;   // One of the sets has something in it.
  std::atomic<bool> hasReaders = false;  // Set by the table's owner.

  void touch(abi::AddressRange range);
};

// Not thread-safe. Blocks never overlap; pool blocks ("marks") lie inside one of the others.
// Pointers to blocks last until the next change.
class AllocationMap {
 public:
  // `changes` starts with the whole map to take, and must stay until it is unsubscribed.
  void subscribe(TableChanges& changes);
  void unsubscribe(TableChanges& changes);
  WatchedAddresses& watched() { return watched_; }

  // Whatever it overlaps must have been freed unseen, and goes. Returns its serial.
  uint64_t insert(Block block);
  // Makes one block of it and the live ones of its kind that it overlaps or, if `touching`,
  // adjoins.
  enum class Join : uint8_t { Overlapping, Touching };
  void join(Block block, Join which);
  // Takes a range out of the blocks that it overlaps, leaving what lies to each side.
  void carve(abi::AddressRange range);
  // Keeps the block, as freed memory that we hold. Its marks go.
  void markFreed(uint64_t base, StackId stack);
  // For a block that we held. Tables are not told: it is freed memory to them either way.
  void markReleased(uint64_t base);
  void setWhollyWritten(uint64_t base, bool isWhollyWritten);
  std::optional<Block> erase(uint64_t base);
  // Every block that overlaps the range.
  void erase(abi::AddressRange range);

  template <class Predicate>
  void eraseIf(Predicate matches) {
    for (auto it = blocks_.begin(); it != blocks_.end();) {
      it = matches(it->second) ? erase(it) : std::next(it);
    }
  }

  template <class Visit>
  void forEach(Visit visit) const {
    for (const auto& [base, block] : blocks_) visit(block);
  }

  // False unless the mark lies inside one live block. It replaces the marks that it overlaps.
  bool insertMark(Block mark);
  void releaseMark(uint64_t base, StackId stack);
  void eraseMarks(abi::AddressRange range);
  // From now on, a released mark of this pool stays valid in device tables, and marks that overlap
  // become one there. With Users::All, launches see the same.
  enum class Users : uint8_t { Graphs, All };
  void keepMarks(uint64_t address, Users users);

  // The block whose extent holds the address, and the mark that does.
  [[nodiscard]] const Block* find(uint64_t address) const;
  [[nodiscard]] const Block* findMark(uint64_t address) const;
  // Where the first live mark in the range begins, or else its end.
  [[nodiscard]] uint64_t firstLiveMarkIn(abi::AddressRange range) const;
  // The part of the range that surrounds the address and holds no variable.
  [[nodiscard]] abi::AddressRange betweenVariables(abi::AddressRange range, uint64_t address) const;
  // For changes that no table needs to hear of.
  [[nodiscard]] Block* edit(uint64_t base);
  [[nodiscard]] Block* editMark(uint64_t base);
  [[nodiscard]] const Block* nearestLive(uint64_t address) const;

  // Appends, in order, the table entries that come within kNearBytes of the window, gap included.
  // Fillers are cut off a little outside it. kSeam is left to the caller.
  struct View {
    bool isForTable = false;
    std::span<const ContextId> unreachable;  // The contexts whose memory gets kForeign.
  };
  void flatten(abi::AddressRange window, const View& view, std::vector<abi::Entry>& entries) const;
  // The same without those that are only near.
  void flattenWithin(abi::AddressRange window, const View& view,
                     std::vector<abi::Entry>& entries) const;
  void appendLayouts(abi::AddressRange window, std::vector<abi::Layout>& layouts) const;

  // Whether there has ever been a mapping. May be read without the guard.
  [[nodiscard]] bool hasMappings() const { return hasMappings_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t size() const { return blocks_.size(); }
  // Rises with every change that could alter what `flatten` gives. May be read without the guard.
  [[nodiscard]] uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

 private:
  BlockMap::Iterator erase(BlockMap::Iterator position);
  void keep(abi::AddressRange mark);
  void flattenFrom(BlockMap::ConstIterator it, abi::AddressRange window, const View& view,
                   std::vector<abi::Entry>& entries) const;
  static void flattenPool(const Block& pool, const BlockMap& marks, abi::AddressRange window,
                          std::vector<abi::Entry>& entries);
  void touch(abi::AddressRange range);
  void giveUp(abi::AddressRange range);

  BlockMap blocks_;
  BlockMap marks_;
  BlockMap keptMarks_;
  std::vector<TableChanges*> tables_;
  WatchedAddresses watched_;
  uint64_t serials_ = 0;
  bool hasLayouts_ = false;  // Some block has had one, or could have.
  std::atomic<bool> hasMappings_ = false;
  std::atomic<uint64_t> generation_ = 1;
};

}  // namespace cudamem::core
