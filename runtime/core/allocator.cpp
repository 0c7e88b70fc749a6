#include "core/allocator.h"

#include <vector>

#include "core/align.h"
#include "core/bad_free.h"
#include "core/diagnostics.h"

namespace cudamem::core {
namespace {

// All gaps together may cost this fraction of the device's memory.
constexpr uint64_t kGapBudgetDivisor = 64;
// No allocation this large can succeed, and adding to it could wrap.
constexpr uint64_t kImpossibleBytes = uint64_t{1} << 48;

// What the driver sets aside: it packs small blocks, and gives large ones pages of their own.
uint64_t footprintBytes(uint64_t sizeBytes, MemoryKind kind) {
  const bool isPacked = sizeBytes <= kMiB || kind == MemoryKind::StreamOrdered;
  return alignUp(sizeBytes, isPacked ? 512 : 2 * kMiB);
}

uint64_t gapCostBytes(uint64_t sizeBytes, MemoryKind kind) {
  return footprintBytes(sizeBytes + abi::kGapBytes, kind) - footprintBytes(sizeBytes, kind);
}

// The host writes the other kinds without telling us.
bool canHaveShadow(MemoryKind kind) {
  return kind == MemoryKind::Device || kind == MemoryKind::StreamOrdered;
}

bool canFree(Deallocator family, MemoryKind kind) {
  if (family == Deallocator::Host) return kind == MemoryKind::Pinned;
  return kind == MemoryKind::Device || kind == MemoryKind::Managed ||
         kind == MemoryKind::StreamOrdered || kind == MemoryKind::Graph;
}

}  // namespace

Allocator::Allocator(Process& process, Contexts& contexts, Waiter& waiter)
    : process_(process), contexts_(contexts), waiter_(waiter) {}

uint64_t Allocator::chooseExtraBytes(const AllocationRequest& request, Context* context) const {
  if (request.sizeBytes == 0 || request.sizeBytes > kImpossibleBytes) return 0;
  if (process_.options.uninit && canHaveShadow(request.kind))
    return abi::shadowOffset(request.sizeBytes);
  const bool isAffordable =
      context == nullptr ||
      context->gapCostBytes() + gapCostBytes(request.sizeBytes, request.kind) <=
          context->properties().memoryBytes / kGapBudgetDivisor;
  return isAffordable ? abi::kGapBytes : 0;
}

Status Allocator::allocate(const HostCall& call, const AllocationRequest& request,
                           Allocate allocate) {
  callNotes().askedBytes = request.sizeBytes;
  // Opening the context first lets us take our own memory before the program takes the rest.
  Context* context = contexts_.current();
  if (request.stream != 0 && context != nullptr) {
    if (const uint64_t capture = process_.describeStream(context->id(), request.stream).captureId) {
      const Grant grant = allocate(0);
      if (grant.status == kSuccess) {
        add(call, MemoryKind::Graph, {grant.base, grant.base + grant.sizeBytes}, capture);
      }
      return grant.status;
    }
  }

  const LastErrorGuard lastError(process_.backend, call);
  const uint64_t extraBytes = chooseExtraBytes(request, context);
  Grant grant = allocate(extraBytes);
  if (grant.status == kOutOfMemory && emptyQuarantines()) {
    lastError.undoFailure();
    grant = allocate(extraBytes);
  }
  if (grant.status == kOutOfMemory && extraBytes != 0) {
    lastError.undoFailure();
    grant = allocate(0);
    if (grant.status == kSuccess && extraBytes > abi::kGapBytes) {
      warn("there is no room for an allocation's shadow, so uninit=1 does not cover it");
    }
  }
  if (grant.status != kSuccess || grant.base == 0 || grant.sizeBytes == 0) return grant.status;

  Block block = describe(call, request.kind, {grant.base, grant.base + grant.sizeBytes});
  block.extraBytes = grant.extraBytes;
  block.hasGap = grant.extraBytes >= abi::kGapBytes;
  context = contexts_.current();
  if (block.hasGap && context != nullptr) {
    context->gapCostBytes() += gapCostBytes(block.sizeBytes, block.kind);
  }
  block.isShadowed = process_.options.uninit && canHaveShadow(block.kind) && context != nullptr &&
                     grant.extraBytes >= abi::shadowOffset(block.sizeBytes);
  if (block.isShadowed) poison(block, *context, request.stream);
  process_.memory.with([&](AllocationMap& map) { map.insert(std::move(block)); });
  publish();
  return kSuccess;
}

uint64_t Allocator::recycle(const HostCall& call, const AllocationRequest& request) {
  Context* context = contexts_.current();
  if (context == nullptr || context->isDead() || process_.openCaptures != 0 ||
      process_.options.uninit) {
    return 0;
  }
  const bool isPooled = request.kind == MemoryKind::StreamOrdered;
  const uint64_t stream = isPooled ? process_.describeStream(context->id(), request.stream).id : 0;
  if (isPooled && stream == 0) return 0;
  const std::optional<Quarantine::Held> held =
      (isPooled ? context->streamQuarantine() : context->quarantine())
          .recycle({process_.stacks.capture(call.site), request.sizeBytes, stream, request.kind});
  const auto revive = [&](AllocationMap& map) {
    return map.revive(held->base, held->serial, process_.launches.count());
  };
  if (!held || !process_.memory.with(revive)) return 0;
  publish();
  return held->base;
}

void Allocator::poison(const Block& block, Context& context, StreamHandle stream) {
  Device& device = context.device();
  const uint64_t shadow = block.base + abi::shadowOffset(block.sizeBytes);
  if (stream != 0) {
    device.fillInStream({block.base, block.sizeBytes}, abi::kPoisonByte, stream);
    device.fillInStream({shadow, block.sizeBytes}, 0, stream);
  } else {
    device.fill(block.base, abi::kPoisonByte, block.sizeBytes);
    device.fill(shadow, 0, block.sizeBytes);
    device.finishCopies();
  }
}

Block Allocator::describe(const HostCall& call, MemoryKind kind, abi::AddressRange range) {
  Block block{.base = range.begin,
              .sizeBytes = range.end - range.begin,
              // A mapping outlives any context.
              .context = kind == MemoryKind::Mapping ? 0 : process_.backend.currentContext(),
              .launchesThen = process_.launches.count(),
              .api = call.name,
              .allocated = call.site != nullptr ? process_.stacks.capture(call.site) : 0,
              .kind = kind,
              .source = call.site != nullptr ? Source::Intercepted : Source::Observed};
  if (!process_.memory.isObserved()) {
    if (const auto info = process_.backend.queryPointer(range.begin))
      block.bufferId = info->bufferId;
  }
  return block;
}

void Allocator::publish() {
  const auto all = contexts_.all();
  for (const std::shared_ptr<Context>& context : *all) context->publishToReaders();
}

void Allocator::add(const HostCall& call, MemoryKind kind, abi::AddressRange range,
                    uint64_t graph) {
  if (range.begin == 0 || range.begin >= range.end) return;
  Block block = describe(call, kind, range);

  process_.memory.with([&](AllocationMap& map) {
    if (kind == MemoryKind::Graph) {
      // One graph's nodes may share addresses, and we cannot tell when each has its turn.
      block.bufferId = graph;
      map.join(std::move(block), AllocationMap::Join::Overlapping);
    } else if (kind == MemoryKind::Mapping || kind == MemoryKind::Registered) {
      map.join(std::move(block), AllocationMap::Join::Touching);
    } else {
      map.insert(std::move(block));
    }
  });
  if (call.site != nullptr) publish();
}

void Allocator::addRegistration(const HostCall& call, uint64_t base, uint64_t sizeBytes) {
  // A device that reads pageable memory may rightly go past what was registered.
  const Context* context = contexts_.current();
  if (context == nullptr || context->properties().readsPageableMemory) return;
  {
    const std::lock_guard lock(mutex_);
    registrations_[base] = base + sizeBytes;
  }
  add(call, MemoryKind::Registered, {base, base + sizeBytes});
}

void Allocator::remove(const HostCall& call, uint64_t base) {
  std::unique_lock lock(mutex_);
  const auto registration = registrations_.extract(base);
  lock.unlock();
  if (registration) {
    unmap({base, registration.mapped()});
    return;
  }
  const bool isGraphs = process_.memory.with([&](AllocationMap& map) {
    const Block* block = map.find(base);
    return block != nullptr && block->kind == MemoryKind::Graph;
  });
  if (isGraphs) return;  // The next launch of the graph allocates it again.
  if (const auto block = process_.memory.retire(base, process_.stacks.capture(call.site))) {
    refundGap(*block);
  }
}

void Allocator::unmap(abi::AddressRange range) {
  process_.memory.with([&](AllocationMap& map) { map.carve(range); });
}

void Allocator::markExported(uint64_t address) {
  process_.memory.with([&](AllocationMap& map) {
    if (const Block* block = map.find(address)) map.edit(block->base)->isExported = true;
  });
}

Status Allocator::free(const HostCall& call, Deallocator family, uint64_t address,
                       StreamHandle stream, Free free) {
  if (address == 0) return free(address);
  const std::optional<Block> block = process_.memory.lookUp(address);
  if (block && block->kind == MemoryKind::Graph) return free(address);
  if (!block || block->isFreed || block->base != address || !canFree(family, block->kind)) {
    return freeUnusual(call, address, block, free);
  }

  const std::shared_ptr<Context> owner = contexts_.find(block->context);
  const bool isInStream = family == Deallocator::StreamOrdered;
  if (Context* context = isInStream && process_.openCaptures == 0 ? contexts_.current() : nullptr) {
    reportRacingLaunches(process_, *context, call, *block,
                         process_.describeStream(context->id(), stream));
  }
  const bool canHold = owner != nullptr && !owner->isDead() && !block->isExported &&
                       block->source == Source::Intercepted && process_.openCaptures == 0 &&
                       !process_.isExiting &&
                       (!isInStream || block->kind == MemoryKind::StreamOrdered);
  if (!canHold) return freeForGood(*block, call, free);
  // If the wait fails, so will the free, and the program should get its error from that.
  if (block->kind != MemoryKind::StreamOrdered && waiter_.synchronize(*owner) != kSuccess) {
    return freeForGood(*block, call, free);
  }
  return hold(*owner, *block, call, stream) ? kSuccess : freeForGood(*block, call, free);
}

// CUDA has the last word on these.
Status Allocator::freeUnusual(const HostCall& call, uint64_t address,
                              const std::optional<Block>& block, Free free) {
  const Status status = free(block && block->isFreed ? kBadAddress : address);
  if (status == kSuccess && block && !block->isFreed) remove(call, address);
  if (status == kInvalidValue) reportBadFree(process_, call, address, block);
  return status;
}

bool Allocator::hold(Context& owner, const Block& block, const HostCall& call,
                     StreamHandle stream) {
  Quarantine::Held held{
      .base = block.base,
      .serial = block.serial,
      .costBytes = footprintBytes(block.sizeBytes + block.extraBytes, block.kind)};
  const bool isPooled = block.kind == MemoryKind::StreamOrdered;
  if (stream != 0) {
    const ContextId context = process_.backend.currentContext();
    const StreamInfo info = process_.describeStream(context, stream);
    if (info.id == 0 || context == 0) return false;
    held.freedAt = process_.order.enqueue(context, info, Work::Other);
  }
  held.likeness = {block.allocated, block.sizeBytes, held.freedAt.stream, block.kind};
  // Pooled memory may go back only after the point at which the program freed it.
  const auto canGo = [&](const Quarantine::Held& oldest) {
    return oldest.freedAt.stream == held.freedAt.stream ||
           process_.order.isFinished(oldest.freedAt);
  };

  const StackId stack = process_.stacks.capture(call.site);
  process_.memory.with([&](AllocationMap& map) { map.markFreed(block.base, stack); });
  std::vector<Quarantine::Held> released;
  const bool isHeld =
      (isPooled ? owner.streamQuarantine() : owner.quarantine()).admit(held, canGo, released);
  for (const Quarantine::Held& oldest : released) release(owner, oldest, stream);
  return isHeld;
}

void Allocator::release(Context& owner, const Quarantine::Held& held, StreamHandle stream) {
  const bool isOurs = process_.memory.with([&](AllocationMap& map) {
    const Block* block = map.edit(held.base);
    return block != nullptr && block->serial == held.serial;
  });
  // If not, other code has freed it a second time, and the address may be someone else's.
  const std::optional<Block> block = isOurs ? process_.memory.retire(held.base, 0) : std::nullopt;
  if (!block) return;
  refundGap(*block);
  owner.device().release(block->base, block->kind, stream);
}

Status Allocator::freeForGood(const Block& block, const HostCall& call, Free free) {
  // First, since another thread may be given the address as soon as it is free.
  process_.memory.retire(block.base, process_.stacks.capture(call.site));
  const Status status = free(block.base);
  if (status == kSuccess || status == kShuttingDown || isSticky(status)) {
    refundGap(block);
  } else {
    process_.memory.with([&](AllocationMap& map) { map.insert(block); });
  }
  return status;
}

void Allocator::refundGap(const Block& block) {
  if (!block.hasGap) return;
  if (const std::shared_ptr<Context> owner = contexts_.find(block.context)) {
    owner->gapCostBytes() -= gapCostBytes(block.sizeBytes, block.kind);
  }
}

bool Allocator::emptyQuarantines() {
  bool hasFreed = false;
  const auto all = contexts_.all();
  for (const std::shared_ptr<Context>& context : *all) {
    if (context->quarantine().heldBytes() + context->streamQuarantine().heldBytes() == 0) continue;
    if (process_.openCaptures != 0) break;
    hasFreed = true;
    waiter_.synchronize(*context);
    const auto anything = [](const Quarantine::Held&) { return true; };
    for (const auto& held : context->quarantine().drain(anything)) release(*context, held, 0);
    emptyQuarantineIfIdle(*context);
    context->device().synchronize();  // This is when pools give memory back.
  }
  return hasFreed;
}

void Allocator::returnToPools(Context& context) {
  if (process_.openCaptures != 0) return;
  const auto isPast = [&](const Quarantine::Held& held) {
    return process_.order.isFinished(held.freedAt);
  };
  for (const auto& held : context.streamQuarantine().drain(isPast)) release(context, held, 0);
}

uint64_t Allocator::emptyQuarantineIfIdle(Context& context) {
  returnToPools(context);
  if (context.quarantine().heldBytes() != 0 &&
      !process_.order.mayBeRunning(context.id(), Work::Kernel) && waiter_.isIdle(context)) {
    const auto anything = [](const Quarantine::Held&) { return true; };
    for (const auto& held : context.quarantine().drain(anything)) release(context, held, 0);
  }
  return context.quarantine().heldBytes() + context.streamQuarantine().heldBytes();
}

void Allocator::makeRoomForCode(Context& context) {
  if (!context.device().isShortOfMemory() || !waiter_.isIdle(context)) return;
  context.device().giveUpRoomForCode();
  emptyQuarantineIfIdle(context);
}

uint64_t Allocator::overheadInPool(const void* pool) {
  std::vector<abi::AddressRange> ours;
  process_.memory.with([&](AllocationMap& map) {
    map.forEach([&](const Block& block) {
      if (block.kind != MemoryKind::StreamOrdered) return;
      ours.push_back({block.isFreed ? block.base : block.end(), block.extent().end});
    });
  });
  uint64_t totalBytes = 0;
  for (const abi::AddressRange& range : ours) {
    const std::optional<PointerInfo> info = process_.backend.queryPointer(range.end - 1);
    if (info && info->pool == pool) totalBytes += range.end - range.begin;
  }
  return totalBytes;
}

bool Allocator::makeRoomAfter(Status status) {
  if (status != kOutOfMemory || process_.openCaptures != 0) return false;
  Context* context = contexts_.current();
  const bool hasMadeRoom = context != nullptr && context->device().giveUpRoomForCode();
  return emptyQuarantines() || hasMadeRoom;
}

Status Allocator::retryIfOutOfMemory(const HostCall& call, FunctionRef<Status()> attempt) {
  const LastErrorGuard lastError(process_.backend, call);
  const Status status = attempt();
  if (!makeRoomAfter(status)) return status;
  lastError.undoFailure();
  return attempt();
}

}  // namespace cudamem::core
