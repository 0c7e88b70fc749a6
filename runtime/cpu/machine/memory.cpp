#include "cpu/machine/memory.h"

#include <unistd.h>

#include <vector>

#include "support/align.h"

namespace cudamem::cpu {
namespace {

constexpr uint64_t kAllocationAlignment = 512;
constexpr uint64_t kLocalBytes = uint64_t{128} << 30;
constexpr uint64_t kSharedWindows = 1024;
// A smaller block is likely to be used again soon.
constexpr uint64_t kDiscardFromBytes = core::kMiB;

RangeAllocator reserve(uint64_t sizeBytes, uint64_t granuleBytes, Placement placement) {
  return {reserveAddresses(sizeBytes, placement), sizeBytes, granuleBytes};
}

}  // namespace

Memory::Memory()
    : totalBytes_(static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE)),
      global_(reserve(2 * totalBytes_, kAllocationAlignment, Placement::Dense)),
      local_(reserve(kLocalBytes, sysconf(_SC_PAGESIZE), Placement::Sparse)),
      shared_(reserve(kSharedWindows * kSharedWindowBytes, kSharedWindowBytes, Placement::Low)) {
  // So that unchecked code that runs off the front of the first buffer meets no host memory.
  global_.allocate(core::kMiB);
}

uint64_t Memory::allocate(uint64_t sizeBytes, core::MemoryKind kind, const void* pool) {
  const std::scoped_lock lock(mutex_);
  const uint64_t base = sizeBytes <= totalBytes_ - usedBytes_ ? global_.allocate(sizeBytes) : 0;
  if (base == 0) return 0;
  usedBytes_ += sizeBytes;
  blocks_[base] = {base, sizeBytes, ++lastBufferId_, kind, pool};
  return base;
}

bool Memory::registerHost(uint64_t address, uint64_t sizeBytes) {
  const std::scoped_lock lock(mutex_);
  if (auto last = blocks_.lower_bound(address + sizeBytes); last != blocks_.begin()) {
    --last;
    if (last->first + last->second.sizeBytes > address) return false;
  }
  blocks_[address] = {address, sizeBytes, ++lastBufferId_, core::MemoryKind::Registered};
  return true;
}

void Memory::release(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto block = blocks_.extract(address);
  if (block.empty() || block.mapped().kind == core::MemoryKind::Registered) return;
  const uint64_t sizeBytes = block.mapped().sizeBytes;
  if (sizeBytes >= kDiscardFromBytes) discardPages(address, sizeBytes);
  global_.release(address);
  usedBytes_ -= sizeBytes;
}

void Memory::releaseAll() {
  std::vector<uint64_t> bases;
  {
    const std::shared_lock lock(mutex_);
    for (const auto& [base, block] : blocks_) {
      if (block.kind != core::MemoryKind::Variable && !core::isPooled(block.kind))
        bases.push_back(base);
    }
  }
  for (const uint64_t base : bases) release(base);
}

std::optional<core::PointerInfo> Memory::find(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  auto block = blocks_.upper_bound(address);
  if (block == blocks_.begin()) return std::nullopt;
  --block;
  if (address - block->first >= block->second.sizeBytes) return std::nullopt;
  return block->second;
}

uint64_t Memory::freeBytes() const {
  const std::shared_lock lock(mutex_);
  return totalBytes_ - usedBytes_;
}

uint64_t Memory::bytesInPool(const void* pool) const {
  const std::shared_lock lock(mutex_);
  uint64_t total = 0;
  for (const auto& [base, block] : blocks_) total += block.pool == pool ? block.sizeBytes : 0;
  return total;
}

bool Memory::isReachable(uint64_t address, uint64_t sizeBytes) const {
  if (sizeBytes == 0 || global_.contains(address, sizeBytes) ||
      local_.contains(address, sizeBytes) || shared_.contains(address, sizeBytes)) {
    return true;
  }
  const std::optional<core::PointerInfo> block = find(address);
  return block && sizeBytes <= block->base + block->sizeBytes - address;
}

}  // namespace cudamem::cpu
