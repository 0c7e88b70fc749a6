#include "cpu/machine/fiber_stacks.h"

#include <sys/mman.h>

#include <atomic>
#include <bit>

#include "cpu/machine/machine.h"

namespace cudamem::cpu {
namespace {

constexpr uint64_t kGuardBytes = 64 << 10;
// Tops at the same offset in their pages would all compete for a few sets of the cache.
constexpr uint64_t kStaggerStepBytes = 320;
// A guard costs two of the 65530 mappings that Linux allows a process.
constexpr int kMostGuards = 16384;

std::atomic<int> guardsLeft = kMostGuards;

}  // namespace

void FiberStacks::reset(uint64_t sizeBytes) {
  free_.clear();
  used_ = 0;
  if (sizeBytes <= sizeBytes_) return;
  for (const Stack& stack : all_) {
    mprotect(pointerTo(stack.base), kGuardBytes, PROT_READ | PROT_WRITE);
    ++guardsLeft;
    discardPages(stack.base, stack.top - stack.base);
    machine().memory.local().release(stack.base);
  }
  all_.clear();
  sizeBytes_ = std::bit_ceil(sizeBytes);
}

uint64_t FiberStacks::take() {
  if (!free_.empty()) {
    const uint64_t top = free_.back();
    free_.pop_back();
    return top;
  }
  if (used_ == all_.size()) {
    const uint64_t base = machine().memory.local().allocate(kGuardBytes + sizeBytes_ + kPageBytes);
    if (base == 0) machine().refuse("so many threads at once with so much local memory");
    if (guardsLeft-- > 0) mprotect(pointerTo(base), kGuardBytes, PROT_NONE);
    all_.push_back(
        {base, base + kGuardBytes + sizeBytes_ + used_ * kStaggerStepBytes % kPageBytes});
  }
  return all_[used_++].top;
}

}  // namespace cudamem::cpu
