#include "core/copy_checker.h"

#include <array>

#include "core/host_memory.h"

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

uint64_t shadowOf(const Block& block, const Region& region) {
  return region.pointer + region.offsetBytes + abi::shadowOffset(block.sizeBytes);
}

}  // namespace

uint64_t Region::spanBytes() const {
  return empty() ? 0
                 : addRows(addRows(widthBytes, height - 1, pitchBytes), depth - 1, layerPitchBytes);
}

Status CopyChecker::copy(const HostCall& call, const Copy& copy, FunctionRef<Status(How)> real) {
  const auto blockOf = [&](const Region& region) {
    const bool isWorthAsking = !region.empty() && region.pointer >= abi::kNullPageBytes;
    return isWorthAsking ? process_.memory.lookUp(region.pointer) : std::nullopt;
  };
  const std::optional<Block> to = blockOf(copy.to);
  const std::optional<Block> from = blockOf(copy.from);
  const bool isBadRead = isFaulty(call, copy.from, abi::AccessKind::Read, from);
  if (isFaulty(call, copy.to, abi::AccessKind::Write, to) || isBadRead) return real(How::Sabotaged);

  // First, so that a copy which waits also waits for this.
  if (to && to->isShadowed) markWritten(copy, *to, from);
  const Status status = real(How::AsWritten);
  if (status == kInvalidValue) explainFailure(call, copy, to.has_value(), from.has_value());
  return status;
}

Finding CopyChecker::describe(const HostCall& call, const Region& region,
                              abi::AccessKind access) const {
  return {.stack = process_.stackOf(call),
          .access = access,
          .space = abi::Space::Global,
          .sizeBytes = region.spanBytes(),
          .address = region.pointer + region.offsetBytes,
          .operation = call.name};
}

bool CopyChecker::isFaulty(const HostCall& call, const Region& region, abi::AccessKind access,
                           const std::optional<Block>& block) {
  // What lies beyond registered memory is the program's own, and the driver's to judge.
  if (!block || block->kind == MemoryKind::Registered) return false;
  const uint64_t neededBytes =
      addRows(addRows(region.pointer - block->base, 1, region.offsetBytes), 1, region.spanBytes());
  if (!block->isFreed && neededBytes <= block->sizeBytes) return false;

  Finding finding = describe(call, region, access);
  finding.kind = block->isFreed ? Kind::UseAfterFree : Kind::OutOfBounds;
  finding.allocation = process_.describe(*block);
  if (block->isReadOnly) finding.space = abi::Space::Constant;
  process_.reportCall(finding);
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
      const std::optional<Block> past = process_.memory.recall(pointer);
      finding.kind = past ? Kind::UseAfterFree : Kind::InvalidAddress;
      if (past) finding.allocation = process_.describe(*past);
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
    process_.reportCall(finding);
    return;
  }
}

void CopyChecker::markWritten(const Copy& copy, const Block& to, const std::optional<Block>& from) {
  Context* context = contexts_.current();
  const std::shared_ptr<Context> owner = context == nullptr ? contexts_.find(to.context) : nullptr;
  if (context == nullptr && owner == nullptr) return;
  Device& device = (context != nullptr ? *context : *owner).device();

  const Region& region = copy.to;
  const uint64_t shadow = shadowOf(to, region);
  if (from && from->isShadowed && region.height == 1 && region.depth == 1) {
    // What was uninitialised still is, in its new place.
    device.copyInStream(shadow, shadowOf(*from, copy.from), region.widthBytes, copy.stream);
    return;
  }
  for (uint64_t layer = 0; layer < region.depth; ++layer) {
    device.fillInStream({shadow + layer * region.layerPitchBytes, region.widthBytes, region.height,
                         region.pitchBytes},
                        kWritten, copy.stream);
  }
}

uint64_t CopyChecker::locateSymbol(const HostCall& call, const void* symbol) {
  const LastErrorGuard lastError(process_.backend, call);
  const std::optional<abi::AddressRange> range = process_.backend.findSymbol(symbol, call.module());
  lastError.undoFailure();
  if (!range) return 0;
  const ContextId context = process_.backend.currentContext();
  process_.memory.with([&](AllocationMap& map) {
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
