#include "core/calls/copy_checker.h"

#include <array>

#include "core/calls/last_error_guard.h"
#include "core/stacks/symboliser.h"
#include "support/host_heap.h"
#include "support/host_memory.h"

namespace cudamem::core {
namespace {

constexpr uint8_t kWritten = 1;
constexpr std::array kDirectionNames{"cudaMemcpyHostToHost", "cudaMemcpyHostToDevice",
                                     "cudaMemcpyDeviceToHost", "cudaMemcpyDeviceToDevice"};

uint64_t addRows(uint64_t bytes, uint64_t rows, uint64_t pitchBytes) {
  uint64_t more = 0;
  const bool wraps = __builtin_mul_overflow(rows, pitchBytes, &more) ||
                     __builtin_add_overflow(bytes, more, &bytes);
  return wraps ? ~uint64_t{0} : bytes;
}

// From `base` to the region's end.
uint64_t bytesNeededFrom(uint64_t base, const Region& region) {
  return addRows(addRows(region.pointer - base, 1, region.offsetBytes), 1, region.spanBytes());
}

uint64_t shadowOf(const Block& block, const Region& region) {
  return region.pointer + region.offsetBytes + abi::shadowOffset(block.sizeBytes);
}

// The marked block that a copy misuses. A program's own pool may set freed blocks, and may set or
// copy a run of blocks, or its memory from the beginning.
const Block* misusedMark(const AllocationMap& map, const Copy& copy, const Region& region) {
  const Block* pool = map.find(region.pointer);
  const Block* mark = map.findMark(region.pointer);
  if (pool == nullptr || mark == nullptr || pool->servesGraphs || copy.isHint) return nullptr;
  const uint64_t neededBytes = bytesNeededFrom(mark->base, region);
  if (neededBytes <= mark->sizeBytes)
    return mark->isFreed && (mark->isTensor || (!copy.from.empty() && !pool->hasNestedMarks))
               ? mark
               : nullptr;
  if (mark->isTensor) return mark;
  const uint64_t end = mark->base + neededBytes;
  const Block* last = map.findMark(end - 1);
  const bool isRun = end == pool->end() || (last != nullptr && last->end() == end) ||
                     region.pointer == pool->base || region.spanBytes() != region.widthBytes ||
                     region.offsetBytes != 0;
  return isRun || mark->isFreed || pool->hasNestedMarks ? nullptr : mark;
}

}  // namespace

uint64_t Region::spanBytes() const {
  return empty() ? 0
                 : addRows(addRows(widthBytes, height - 1, pitchBytes), depth - 1, layerPitchBytes);
}

Status CopyChecker::copy(const HostCall& call, std::span<const Copy> copies,
                         FunctionRef<Status(How)> real) {
  if (!call.canBeAltered()) {
    const Status status = real(How::AsWritten);
    parts_.order.assumeOrdered();  // It may have waited.
    return status;
  }
  Side to;
  Side from;
  bool mustNotHappen = false;
  for (const Copy& copy : copies) {
    from = check(call, copy, abi::AccessKind::Read);
    to = check(call, copy, abi::AccessKind::Write);
    mustNotHappen |= from.mustNotHappen || to.mustNotHappen;
    if (to.block && copy.stream != 0 && (to.block->hasMarks || isPooled(to.block->kind))) {
      // See GuardedRange::isShared.
      if (const StreamInfo stream = parts_.backend.describeStream(copy.stream); stream.id != 0)
        parts_.order.enqueue(stream, {.isCopy = true});
    }
    // First, so that a copy which waits also waits for this.
    if (!mustNotHappen && to.block && to.block->isShadowed && copy.stream != 0) {
      markWritten(copy, *to.block, from.block);
    }
  }
  if (mustNotHappen) return real(How::Sabotaged);
  const Status status = real(How::AsWritten);
  if (status == kInvalidValue && copies.size() == 1) {
    explainFailure(call, copies.front(), to.block.has_value(), from.block.has_value());
  }
  return status;
}

Finding CopyChecker::describe(const HostCall& call, const Region& region,
                              abi::AccessKind access) const {
  const Stack stack = parts_.findings.stackOf(call);
  return {.stack = stack,
          .access = access,
          .space = abi::Space::Global,
          .sizeBytes = region.spanBytes(),
          .address = region.pointer + region.offsetBytes,
          .operation = nameOfCall(stack, call.name)};
}

bool CopyChecker::isForGraph(const Copy& copy) const {
  return copy.stream == 0 || parts_.backend.describeStream(copy.stream).captureId != 0;
}

bool CopyChecker::allows(const Block& block, const Copy& copy, const Region& region) const {
  // What lies beyond registered memory is the program's own, and the driver's to judge. So are rows
  // that step over the holes between mappings.
  if (block.kind == MemoryKind::Registered) return true;
  if (block.isSparse() && (region.height > 1 || region.depth > 1 || region.offsetBytes != 0))
    return true;
  // By the time that a graph makes the copy, another may have allocated the memory again.
  if (block.kind == MemoryKind::Graph && block.isFreed && isForGraph(copy)) return true;
  return !block.isFreed && bytesNeededFrom(block.base, region) <= block.sizeBytes;
}

CopyChecker::Side CopyChecker::check(const HostCall& call, const Copy& copy,
                                     abi::AccessKind access) {
  const Region& region = access == abi::AccessKind::Read ? copy.from : copy.to;
  if (region.empty() || region.pointer < abi::kNullPageBytes) return {};
  std::optional<Block> block = parts_.memory.lookUp(region.pointer);
  if (block && !allows(*block, copy, region)) {
    parts_.memory.checkObserver();  // It may have been replaced unseen.
    block = parts_.memory.lookUp(region.pointer);
  }
  if (!block) {
    if (isOnOwnStack(region.pointer) && isForGraph(copy))
      parts_.stackCopies.note(call, access, region.pointer, region.spanBytes());
    // Without us the call succeeds, and reading too much does no harm.
    return {block, !copy.isHint && overrunsHostMemory(call, region, access) &&
                       access != abi::AccessKind::Read};
  }
  const auto report = [&](const Block& misused) {
    Finding finding = describe(call, region, access);
    finding.kind = misused.isFreed ? Kind::UseAfterFree : Kind::OutOfBounds;
    finding.allocation = parts_.findings.describe(misused);
    if (misused.isReadOnly) finding.space = abi::Space::Constant;
    parts_.findings.reportCall(finding);
  };
  if (!allows(*block, copy, region)) {
    report(*block);
    return {block, true};
  }
  if (!block->hasMarks) return {block};
  // CUDA would make this copy, so it goes ahead.
  const auto mark = parts_.memory.with([&](const AllocationMap& map) {
    const Block* found = misusedMark(map, copy, region);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  });
  if (mark) report(*mark);
  return {block};
}

bool CopyChecker::overrunsHostMemory(const HostCall& call, const Region& region,
                                     abi::AccessKind access) {
  const uint64_t neededBytes = bytesNeededFrom(region.pointer, region);
  const bool isVariable = region.variableBytes != 0;
  const std::optional<uint64_t> sizeBytes =
      isVariable ? region.variableBytes : heapBlockSmallerThan(region.pointer, neededBytes);
  if (!sizeBytes || neededBytes <= *sizeBytes) return false;

  Finding finding = describe(call, region, access);
  finding.space.reset();
  finding.allocation = {.base = region.pointer, .sizeBytes = *sizeBytes};
  finding.notes.emplace_back(
      isVariable
          ? "the buffer is a variable in host memory"
          : "the buffer is host memory from malloc or new, which may have rounded its size up");
  parts_.findings.reportCall(finding);
  return true;
}

void CopyChecker::explainFailure(const HostCall& call, const Copy& copy, bool knowsTo,
                                 bool knowsFrom) {
  struct Side {
    const Region& region;
    abi::AccessKind access;
    bool isKnown;
    bool isSaidToBeOnDevice;
  };
  const bool isBoth = copy.direction == Direction::DeviceToDevice;
  const std::array sides{Side{copy.to, abi::AccessKind::Write, knowsTo,
                              isBoth || copy.direction == Direction::HostToDevice},
                         Side{copy.from, abi::AccessKind::Read, knowsFrom,
                              isBoth || copy.direction == Direction::DeviceToHost}};

  for (const Side& side : sides) {
    const uint64_t pointer = side.region.pointer;
    if (side.isKnown || side.region.empty() || pointer < abi::kNullPageBytes) continue;
    Finding finding = describe(call, side.region, side.access);
    if (classifyAddress(pointer) != HostMemory::Readable) {
      const std::optional<Block> past = parts_.memory.recall(pointer);
      finding.kind = past ? Kind::UseAfterFree : Kind::InvalidAddress;
      if (past) finding.allocation = parts_.findings.describe(*past);
    } else if (!side.isSaidToBeOnDevice) {
      continue;
    } else if (finding.kind = Kind::InvalidAddress; copy.from.empty() || copy.to.empty()) {
      finding.notes.emplace_back("this is ordinary host memory, and the call needs device memory");
    } else {
      const auto placeOf = [](bool isKnown) { return isKnown ? "device" : "host"; };
      finding.notes.push_back(
          std::string("the direction is ") + kDirectionNames[static_cast<size_t>(copy.direction)] +
          ", but the destination is " + placeOf(knowsTo) + " memory and the source is " +
          placeOf(knowsFrom) + " memory: swap them, or use cudaMemcpyDefault");
    }
    parts_.findings.reportCall(finding);
    return;
  }
}

void CopyChecker::markWritten(const Copy& copy, const Block& to, const std::optional<Block>& from) {
  ContextState* context = contexts_.current();
  const std::shared_ptr<ContextState> owner =
      context == nullptr ? contexts_.find(to.context) : nullptr;
  if (context == nullptr && owner == nullptr) return;
  Device& device = (context != nullptr ? *context : *owner).device();

  const Region& region = copy.to;
  const uint64_t shadow = shadowOf(to, region);
  const bool isRow = region.height == 1 && region.depth == 1;
  if (to.hasMarks) {
    parts_.memory.with([&](AllocationMap& map) {
      const Block* mark = map.findMark(region.pointer);
      Block* pool = map.edit(to.base);
      if (pool != nullptr && (mark == nullptr || mark->isFreed ||
                              bytesNeededFrom(mark->base, region) > mark->sizeBytes)) {
        pool->preparesBlocks = true;
      }
    });
  }
  const auto setWhollyWritten = [&](bool isSo) {
    parts_.memory.with([&](AllocationMap& map) { map.setWhollyWritten(to.base, isSo); });
  };
  if (from && from->isShadowed && !from->isWhollyWritten && isRow) {
    // What was uninitialised still is, in its new place.
    setWhollyWritten(false);
    device.copyInStream(shadow, shadowOf(*from, copy.from), region.widthBytes, copy.stream);
    return;
  }
  for (uint64_t layer = 0; layer < region.depth; ++layer) {
    device.fillInStream({shadow + layer * region.layerPitchBytes, region.widthBytes, region.height,
                         region.pitchBytes},
                        kWritten, copy.stream);
  }
  if (isRow && region.widthBytes == to.sizeBytes &&
      parts_.backend.describeStream(copy.stream).captureId == 0) {
    setWhollyWritten(true);
  }
}

uint64_t CopyChecker::locateSymbol(const HostCall& call, const void* symbol) {
  const LastErrorGuard lastError(parts_.backend, call);
  const std::optional<abi::AddressRange> range = parts_.backend.findSymbol(symbol, call.module());
  lastError.undoFailure();
  if (!range) return 0;
  const ContextId context = parts_.backend.currentContext();
  parts_.memory.with([&](AllocationMap& map) {
    const Block* known = map.find(range->begin);
    if (known != nullptr && known->kind == MemoryKind::Variable) return;
    // No kernel of its module has run yet, so we have not read the module's own list.
    Block block{.base = range->begin,
                .sizeBytes = range->end - range->begin,
                .context = context,
                .kind = MemoryKind::Variable,
                .hasOpenEnd = true};
    if (const char* name = deviceNameOf(symbol, call.module())) {
      block.name = std::make_shared<std::string>(demangle(name));
    }
    map.insert(std::move(block));
  });
  return range->begin;
}

}  // namespace cudamem::core
