#include "core/calls/pool_marks.h"

#include "core/calls/bad_free.h"

namespace cudamem::core {
namespace {

// Code that was built without the flag leaves no frames, only return addresses.
HostCall callOf(const char* api) {
  return {.name = api, .route = currentFrames().empty() ? Route::Interposer : Route::HostPass};
}

}  // namespace

void PoolMarks::mark(const char* api, uint64_t base, uint64_t sizeBytes) {
  const Block block{.base = base,
                    .sizeBytes = sizeBytes,
                    .launchesThen = parts_.launches.count(),
                    .api = api,
                    .allocated = parts_.stacks.capture(callOf(api)),
                    .kind = MemoryKind::PoolBlock};
  const auto insert = [&](AllocationMap& map) {
    if (parts_.captures.anyIsOpen()) map.hideMarks(base);
    return map.insertMark(block);
  };
  if (sizeBytes == 0) return;
  if (!parts_.memory.with(insert) && parts_.memory.lookUp(base)) parts_.memory.with(insert);
  contexts_.publishToWaitingKernels();
}

void PoolMarks::release(const char* api, uint64_t base) {
  const StackId stack = parts_.stacks.capture(callOf(api));
  const std::optional<Block> releasedBefore =
      parts_.memory.with([&](AllocationMap& map) -> std::optional<Block> {
        if (parts_.captures.anyIsOpen()) map.hideMarks(base);
        const Block* mark = map.editMark(base);
        if (mark == nullptr) return std::nullopt;
        if (mark->isFreed)
          return map.find(base)->hasNestedMarks ? std::nullopt : std::optional(*mark);
        map.releaseMark(base, stack);
        return std::nullopt;
      });
  if (releasedBefore) reportBadFree(parts_.frees, callOf(api), base, releasedBefore);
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
