// Blocks in the order of their addresses.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/memory/block.h"

namespace cudamem::core {

// Not thread-safe. Most questions name a block by its base, and those take no walk down the tree,
// whose every level would be a cache miss.
class BlockMap {
 public:
  using Tree = std::map<uint64_t, Block>;
  using Iterator = Tree::iterator;
  using ConstIterator = Tree::const_iterator;

  BlockMap() = default;
  BlockMap(const BlockMap&) = delete;
  BlockMap& operator=(const BlockMap&) = delete;

  Iterator begin() { return tree_.begin(); }
  Iterator end() { return tree_.end(); }
  [[nodiscard]] ConstIterator begin() const { return tree_.begin(); }
  [[nodiscard]] ConstIterator end() const { return tree_.end(); }
  [[nodiscard]] size_t size() const { return tree_.size(); }

  // The first block whose extent ends after the address.
  Iterator firstEndingAfter(uint64_t address);
  [[nodiscard]] ConstIterator firstEndingAfter(uint64_t address) const {
    return const_cast<BlockMap*>(this)->firstEndingAfter(address);
  }
  // Each gives null if there is none.
  Block* holding(uint64_t address);
  [[nodiscard]] const Block* holding(uint64_t address) const {
    return const_cast<BlockMap*>(this)->holding(address);
  }
  Block* startingAt(uint64_t base);

  // The block must overlap none, and come just before `next`.
  Block& insert(Iterator next, Block block);
  Iterator erase(Iterator position);

 private:
  Iterator& shortcutFor(uint64_t base);

  Tree tree_;
  Tree::node_type spare_;  // A block often takes the place of another.
  // By a hash of the base. Of the blocks that share one, the last to come has it.
  std::vector<Iterator> shortcuts_ = std::vector(1, tree_.end());
};

}  // namespace cudamem::core
