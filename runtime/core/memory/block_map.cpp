#include "core/memory/block_map.h"

#include <bit>

namespace cudamem::core {
namespace {

constexpr size_t kShortcutsPerBlock = 4;

}  // namespace

BlockMap::Iterator& BlockMap::shortcutFor(uint64_t base) {
  return shortcuts_[(base * 0x9e3779b97f4a7c15 >> 32) & (shortcuts_.size() - 1)];
}

BlockMap::Iterator BlockMap::firstEndingAfter(uint64_t address) {
  if (const Iterator known = shortcutFor(address); known != end() && known->first == address)
    return known;
  const auto above = tree_.upper_bound(address);
  if (above == begin()) return above;
  const auto below = std::prev(above);
  return below->second.extent().end > address ? below : above;
}

Block* BlockMap::holding(uint64_t address) {
  const auto found = firstEndingAfter(address);
  return found != end() && found->first <= address ? &found->second : nullptr;
}

Block* BlockMap::startingAt(uint64_t base) {
  Block* block = holding(base);
  return block != nullptr && block->base == base ? block : nullptr;
}

Block& BlockMap::insert(Iterator next, Block block) {
  if (size() * kShortcutsPerBlock >= shortcuts_.size()) {
    shortcuts_.assign(std::bit_ceil(size() * kShortcutsPerBlock + 1), end());
    for (auto each = begin(); each != end(); ++each) shortcutFor(each->first) = each;
  }
  const uint64_t base = block.base;
  if (spare_.empty())
    return (shortcutFor(base) = tree_.emplace_hint(next, base, std::move(block)))->second;
  spare_.key() = base;
  spare_.mapped() = std::move(block);
  return (shortcutFor(base) = tree_.insert(next, std::move(spare_)))->second;
}

BlockMap::Iterator BlockMap::erase(Iterator position) {
  if (Iterator& known = shortcutFor(position->first); known == position) known = end();
  spare_ = tree_.extract(position++);
  return position;
}

}  // namespace cudamem::core
