// What programs tell us about their own allocators, through <cudamem.h>.
#define __SANITIZE_CUDAMEM__  // NOLINT(bugprone-reserved-identifier)
#pragma GCC visibility push(default)

#include "include/cudamem.h"
#pragma GCC visibility pop

#include "intercept/routes/with_marks.h"
#include "support/align.h"

namespace cudamem::intercept {
namespace {

using core::addressOf;
using core::PoolMarks;

template <class Count>
unsigned long long countAfterWait(Count count) {
  return guarded([&]() -> unsigned long long {
    core::Sanitizer* running = sanitizerIfStarted();
    if (running == nullptr) return 0;
    running->catchUp();
    return (running->reporter.*count)();
  });
}

}  // namespace
}  // namespace cudamem::intercept

using namespace cudamem::intercept;

void cudamem_pool_alloc(const void* ptr, size_t size) {
  cudamem_pool_alloc_named(ptr, size, nullptr);
}

void cudamem_pool_alloc_named(const void* ptr, size_t size, const char* name) {
  withMarks([&](PoolMarks& marks) {
    marks.mark("cudamem_pool_alloc", addressOf(ptr), size);
    if (name != nullptr && size != 0) marks.setName(addressOf(ptr), name);
  });
}

void cudamem_pool_free(const void* ptr) {
  withMarks([&](PoolMarks& marks) { marks.release("cudamem_pool_free", addressOf(ptr)); });
}

int cudamem_pool_hold(const void* pool, const void* ptr) {
  bool isHeld = false;
  withMarks(
      [&](PoolMarks& marks) { isHeld = marks.hold("cudamem_pool_hold", pool, addressOf(ptr)); });
  return isHeld ? 1 : 0;
}

void* cudamem_pool_reclaim(const void* pool, int all) {
  using Need = cudamem::core::PoolQuarantine::Need;
  uint64_t base = 0;
  withMarks(
      [&](PoolMarks& marks) { base = marks.reclaim(pool, all != 0 ? Need::All : Need::Due); });
  return reinterpret_cast<void*>(base);
}

unsigned long long cudamem_finding_count() {
  return countAfterWait(&cudamem::core::Reporter::distinctCount);
}
unsigned long long cudamem_fault_count() {
  return countAfterWait(&cudamem::core::Reporter::totalCount);
}
