#include "core/pool_marks.h"

#include "core/bad_free.h"

namespace cudamem::core {

void PoolMarks::mark(const char* api, uint64_t base, uint64_t sizeBytes) {
  const Block block{.base = base,
                    .sizeBytes = sizeBytes,
                    .launchesThen = process_.launches.count(),
                    .api = api,
                    .allocated = process_.stacks.capture(nullptr),
                    .kind = MemoryKind::PoolBlock};
  const auto insert = [&](AllocationMap& map) {
    if (process_.captures.anyIsOpen()) map.hideMarks(base);
    return map.insertMark(block);
  };
  if (sizeBytes == 0) return;
  if (!process_.memory.with(insert) && process_.memory.lookUp(base)) process_.memory.with(insert);
  contexts_.publishToWaitingKernels();
}

void PoolMarks::release(const char* api, uint64_t base) {
  const StackId stack = process_.stacks.capture(nullptr);
  const std::optional<Block> releasedBefore =
      process_.memory.with([&](AllocationMap& map) -> std::optional<Block> {
        if (process_.captures.anyIsOpen()) map.hideMarks(base);
        const Block* mark = map.editMark(base);
        if (mark == nullptr) return std::nullopt;
        if (mark->isFreed)
          return map.find(base)->hasNestedMarks ? std::nullopt : std::optional(*mark);
        map.releaseMark(base, stack);
        return std::nullopt;
      });
  if (releasedBefore) reportBadFree(process_, {.name = api}, base, releasedBefore);
}

void PoolMarks::setName(uint64_t base, std::string_view name) {
  auto text = std::make_shared<const std::string>(name);
  process_.memory.with([&](AllocationMap& map) {
    Block* block = map.editMark(base);
    if (block == nullptr) block = map.edit(base);
    if (block != nullptr) block->name = std::move(text);
  });
}

void PoolMarks::clear(abi::AddressRange range) {
  process_.memory.with([&](AllocationMap& map) { map.eraseMarks(range); });
}

}  // namespace cudamem::core
