#include "cpu/machine/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace cudamem::cpu {

RangeAllocator::RangeAllocator(uint64_t begin, uint64_t sizeBytes, uint64_t granuleBytes)
    : begin_(begin), sizeBytes_(sizeBytes), granuleBytes_(granuleBytes) {
  if (sizeBytes != 0) addHole(begin, sizeBytes);
}

uint64_t RangeAllocator::allocate(uint64_t sizeBytes) {
  if (sizeBytes > sizeBytes_) return 0;
  sizeBytes = core::alignUp(std::max<uint64_t>(sizeBytes, 1), granuleBytes_);
  const std::scoped_lock lock(mutex_);
  const auto fit = holesBySize_.lower_bound({sizeBytes, 0});
  if (fit == holesBySize_.end()) return 0;
  const uint64_t address = fit->second;
  const uint64_t holeBytes = takeHole(holes_.find(address));
  if (holeBytes > sizeBytes) addHole(address + sizeBytes, holeBytes - sizeBytes);
  taken_[address] = sizeBytes;
  return address;
}

bool RangeAllocator::take(uint64_t address, uint64_t sizeBytes) {
  sizeBytes = core::alignUp(std::max<uint64_t>(sizeBytes, 1), granuleBytes_);
  const std::scoped_lock lock(mutex_);
  auto hole = holes_.upper_bound(address);
  if (hole == holes_.begin()) return false;
  --hole;
  const uint64_t begin = hole->first;
  const uint64_t end = begin + hole->second;
  if (address + sizeBytes > end) return false;
  takeHole(hole);
  if (begin < address) addHole(begin, address - begin);
  if (address + sizeBytes < end) addHole(address + sizeBytes, end - address - sizeBytes);
  taken_[address] = sizeBytes;
  return true;
}

uint64_t RangeAllocator::release(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto block = taken_.extract(address);
  if (block.empty()) return 0;
  uint64_t end = address + block.mapped();
  if (const auto after = holes_.find(end); after != holes_.end()) end += takeHole(after);
  if (auto before = holes_.lower_bound(address); before != holes_.begin()) {
    --before;
    if (before->first + before->second == address) address -= takeHole(before);
  }
  addHole(address, end - address);
  return block.mapped();
}

void RangeAllocator::addHole(uint64_t address, uint64_t sizeBytes) {
  holes_[address] = sizeBytes;
  holesBySize_.emplace(sizeBytes, address);
}

uint64_t RangeAllocator::takeHole(std::map<uint64_t, uint64_t>::iterator hole) {
  const uint64_t sizeBytes = hole->second;
  holesBySize_.erase({sizeBytes, hole->first});
  holes_.erase(hole);
  return sizeBytes;
}

uint64_t reserveAddresses(uint64_t sizeBytes, Placement placement) {
  const auto map = [&](uint64_t wanted) {
    return mmap(pointerTo(wanted), sizeBytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  };
  void* memory = MAP_FAILED;
  if (placement != Placement::Low) memory = map(0);
  // From the top down, to leave room for the heap of a program that is not position-independent.
  constexpr uint64_t kLowEnd = 0x7f000000;
  for (uint64_t end = kLowEnd; placement == Placement::Low && end > sizeBytes; end -= sizeBytes) {
    memory = map(end - sizeBytes);
    if (memory == MAP_FAILED || addressOf(memory) == end - sizeBytes) break;
    munmap(memory, sizeBytes);
    memory = MAP_FAILED;
  }
  if (memory == MAP_FAILED) {
    throw std::runtime_error("without " + std::to_string(sizeBytes >> 20) +
                             " MiB of address space; is there a limit such as ulimit -v?");
  }
  madvise(memory, sizeBytes, placement == Placement::Dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  madvise(memory, sizeBytes, MADV_DONTDUMP);
  return addressOf(memory);
}

void discardPages(uint64_t address, uint64_t sizeBytes) {
  const uint64_t begin = core::alignUp(address, kPageBytes);
  const uint64_t end = (address + sizeBytes) & ~(kPageBytes - 1);
  if (begin < end) madvise(pointerTo(begin), end - begin, MADV_DONTNEED);
}

}  // namespace cudamem::cpu
