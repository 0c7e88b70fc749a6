#include "cpu/machine/machine.h"

#include <cstdio>
#include <cstdlib>

namespace cudamem::cpu {
namespace {

constexpr size_t kOutputBufferBytes = 8 << 20;
constexpr uint64_t kHeapAlignment = 16;

Machine* instance = nullptr;

}  // namespace

void Machine::create(const core::BackendHost& host) { instance = new Machine(host); }

Machine& machine() { return *instance; }

void Machine::refuse(const std::string& what, const core::Stack& stack) {
  flushOutput();
  host.refuse(what, stack);
  std::abort();
}

void Machine::fail(core::Status status) {
  core::Status none = core::kSuccess;
  fault_.compare_exchange_strong(none, status);
}

void Machine::print(std::string_view text) {
  std::unique_lock lock(mutex_);
  output_ += text;
  const bool isFull = output_.size() > kOutputBufferBytes;
  lock.unlock();
  if (isFull) flushOutput();
}

void Machine::flushOutput() {
  const std::scoped_lock lock(mutex_);
  if (output_.empty()) return;
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  output_.clear();
}

RangeAllocator& Machine::heap() {
  const std::scoped_lock lock(mutex_);
  if (heap_ == nullptr) {
    // At the far end, where no buffer has been that the table may still show as freed.
    RangeAllocator& global = memory.global();
    uint64_t base = global.begin() + global.sizeBytes() - core::alignUp(heapBytes, kPageBytes);
    if (heapBytes > global.sizeBytes() || !global.take(base, heapBytes))
      base = global.allocate(heapBytes);
    heap_ =
        std::make_unique<RangeAllocator>(base, base != 0 ? heapBytes.load() : 0, kHeapAlignment);
  }
  return *heap_;
}

bool Machine::hasHeap() {
  const std::scoped_lock lock(mutex_);
  return heap_ != nullptr;
}

void Machine::reset() {
  memory.releaseAll();
  const std::scoped_lock lock(mutex_);
  if (heap_ != nullptr) memory.global().release(heap_->begin());
  heap_.reset();
  stackBytes = kDefaultStackBytes;
  heapBytes = kDefaultHeapBytes;
  fault_ = core::kSuccess;
}

}  // namespace cudamem::cpu
