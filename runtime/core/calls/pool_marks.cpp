#include "core/calls/pool_marks.h"

#include "core/calls/bad_free.h"
#include "core/memory/poison.h"
#include "support/align.h"

namespace cudamem::core {
namespace {

// Code that was built without the flag leaves no frames, only return addresses.
HostCall callOf(const char* api) {
  return {.name = api, .route = currentFrames().empty() ? Route::Interposer : Route::HostPass};
}

// A held block keeps its free neighbours from merging, so PyTorch's pool grows by more than its
// size.
constexpr uint64_t kSplinterFactor = 2;

// Pools round up to this, or to less.
uint64_t footprintOf(const Block& mark) { return alignUp(mark.sizeBytes, 512); }

}  // namespace

void PoolMarks::mark(const char* api, uint64_t base, uint64_t sizeBytes, MarkKind kind) {
  const Block block{.base = base,
                    .sizeBytes = sizeBytes,
                    .context = parts_.backend.currentContext(),
                    .launchesThen = parts_.launches.count(),
                    .api = api,
                    .allocated = parts_.stacks.capture(callOf(api)),
                    .kind = MemoryKind::PoolBlock,
                    .isTensor = kind != MarkKind::Program};
  const auto insert = [&](AllocationMap& map) {
    if (kind == MarkKind::GraphTensor) map.keepMarks(base, AllocationMap::Users::All);
    if (parts_.captures.anyIsOpen()) map.keepMarks(base, AllocationMap::Users::Graphs);
    return map.insertMark(block);
  };
  if (sizeBytes == 0) return;
  if (block.isTensor) parts_.frees.findings.noteTensor();
  if (parts_.tracksWrites && kind != MarkKind::GraphTensor) forgetContents(block);
  if (!parts_.memory.with(insert) && parts_.memory.lookUp(base)) parts_.memory.with(insert);
  contexts_.publishToWaitingKernels();
}

// What a released block held is gone, unless the pool has put something there. Earlier kernels may
// still be using it, in any stream.
void PoolMarks::forgetContents(const Block& mark) {
  const std::optional<Block> pool = parts_.memory.with([&](const AllocationMap& map) {
    const Block* found = map.find(mark.base);
    const Block* before = map.findMark(mark.base);
    if (found == nullptr || !found->isShadowed || found->isFreed || found->isCaptured ||
        mark.base >= found->end() || mark.sizeBytes > found->end() - mark.base ||
        map.firstLiveMarkIn(mark.range()) != mark.end()) {
      return std::optional<Block>();
    }
    const bool isReused =
        before != nullptr && before->isFreed && !found->preparesBlocks && !found->hasNestedMarks;
    return mark.isTensor || isReused ? std::optional(*found) : std::nullopt;
  });
  const std::shared_ptr<ContextState> owner = pool ? contexts_.find(pool->context) : nullptr;
  if (!pool || owner == nullptr || owner->isDead() || !parts_.waiter.waitUnnoticed(*owner)) return;
  poison(owner->device(), *pool, mark.range());
  parts_.memory.with([&](AllocationMap& map) { map.setWhollyWritten(pool->base, false); });
}

void PoolMarks::release(const char* api, uint64_t base) {
  const StackId stack = parts_.stacks.capture(callOf(api));
  const std::optional<Block> releasedBefore =
      parts_.memory.with([&](AllocationMap& map) -> std::optional<Block> {
        if (parts_.captures.anyIsOpen()) map.keepMarks(base, AllocationMap::Users::Graphs);
        const Block* mark = map.editMark(base);
        if (mark == nullptr) return std::nullopt;
        if (mark->isFreed)
          return map.find(base)->hasNestedMarks || mark->isTensor ? std::nullopt
                                                                  : std::optional(*mark);
        map.releaseMark(base, stack);
        return std::nullopt;
      });
  if (releasedBefore) reportBadFree(parts_.frees, callOf(api), base, releasedBefore);
}

std::optional<Block> PoolMarks::liveMarkAt(uint64_t base) {
  return parts_.memory.with([&](AllocationMap& map) {
    const Block* mark = map.editMark(base);
    return mark != nullptr && !mark->isFreed ? std::optional(*mark) : std::nullopt;
  });
}

bool PoolMarks::hold(const char* api, const void* pool, uint64_t base) {
  const std::optional<Block> mark = liveMarkAt(base);
  release(api, base);
  // After a second release, the block is still held for the first.
  if (!mark) return parts_.quarantine.holds(base);
  // A graph's memory grows with each block that its capture cannot reuse.
  if (parts_.quarantine.couldHold(footprintOf(*mark)) && !parts_.captures.anyIsOpen()) {
    parts_.quarantine.hold(pool, base, footprintOf(*mark));
    return true;
  }
  return false;
}

uint64_t PoolMarks::reclaim(const void* pool, PoolQuarantine::Need need) {
  return parts_.quarantine.take(pool, need).value_or(0);
}

std::optional<PoolMarks::Holder> PoolMarks::holderFor(uint64_t base) {
  if (parts_.isExiting || parts_.captures.anyIsOpen()) return std::nullopt;
  const std::optional<Block> mark = liveMarkAt(base);
  const std::shared_ptr<ContextState> owner = mark ? contexts_.find(mark->context) : nullptr;
  const StreamHandle stream =
      owner != nullptr && !owner->isDead() ? owner->device().privateStream() : 0;
  if (!mark || stream == 0 || !parts_.events.expect(stream, kSplinterFactor * footprintOf(*mark)))
    return std::nullopt;
  return Holder{owner->properties().ordinal, stream};
}

void PoolMarks::setName(uint64_t base, std::string_view name) {
  auto text = std::make_shared<const std::string>(name);
  parts_.memory.with([&](AllocationMap& map) {
    Block* block = map.editMark(base);
    if (block == nullptr) block = map.edit(base);
    if (block != nullptr) block->name = std::move(text);
  });
}

void PoolMarks::clear(abi::AddressRange range) {
  parts_.memory.with([&](AllocationMap& map) { map.eraseMarks(range); });
}

}  // namespace cudamem::core
