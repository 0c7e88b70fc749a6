#include "core/calls/allocator.h"

#include <vector>

#include "core/calls/bad_free.h"
#include "core/calls/entered_context.h"
#include "core/calls/last_error_guard.h"
#include "core/memory/poison.h"
#include "support/align.h"
#include "support/diagnostics.h"

namespace cudamem::core {
namespace {

// No allocation this large can succeed, and adding to it could wrap.
constexpr uint64_t kImpossibleBytes = uint64_t{1} << 48;
// The driver counts some megabytes as free that it does not hand out.
constexpr uint64_t kRoomForCodeBytes = 32 * kMiB;
constexpr uint64_t kRoomForOthersBytes = 64 * kMiB;

// The host writes the other kinds without telling us.
bool canHaveShadow(MemoryKind kind) {
  return kind == MemoryKind::Device || kind == MemoryKind::StreamOrdered;
}

bool hasPaddedRows(const Grant& grant) {
  constexpr uint64_t kUnit = abi::Layout::kPitchUnitBytes;
  return grant.widthBytes < grant.pitchBytes && grant.pitchBytes % kUnit == 0 &&
         grant.pitchBytes <= UINT32_MAX && grant.sizeBytes / kUnit <= UINT32_MAX;
}

bool canFree(Deallocator family, MemoryKind kind) {
  if (family == Deallocator::Host) return kind == MemoryKind::Pinned;
  return kind == MemoryKind::Device || kind == MemoryKind::Managed ||
         kind == MemoryKind::StreamOrdered || kind == MemoryKind::Graph;
}

}  // namespace

Allocator::Allocator(const Parts& parts, Contexts& contexts, Waiter& waiter)
    : parts_(parts), contexts_(contexts), waiter_(waiter) {}

uint64_t Allocator::chooseExtraBytes(const AllocationRequest& request,
                                     ContextState* context) const {
  if (request.sizeBytes == 0 || request.sizeBytes > kImpossibleBytes) return 0;
  if (parts_.options.uninit && canHaveShadow(request.kind))
    return abi::shadowOffset(request.sizeBytes);
  if (ForPool::isSo()) return 0;
  return context != nullptr ? context->gaps().gapFor(request.sizeBytes, request.kind)
                            : gapBehind(request.sizeBytes);
}

bool Allocator::mayHaveLimit(const AllocationRequest& request, ContextState* context) {
  if (request.kind != MemoryKind::StreamOrdered) return false;
  const void* pool = context != nullptr ? context->device().customPool(request.pool) : request.pool;
  if (pool == nullptr) return false;
  const std::lock_guard lock(mutex_);
  return !unlimitedPools_.contains(pool);
}

void Allocator::poolCreated(const void* pool, uint64_t maxBytes) {
  const std::lock_guard lock(mutex_);
  unlimitedPools_.erase(pool);
  if (maxBytes == 0) unlimitedPools_.insert(pool);
}

void Allocator::poolDestroyed(const void* pool) {
  parts_.memory.forgetReleasedPoolMemory();
  const std::lock_guard lock(mutex_);
  unlimitedPools_.erase(pool);
}

// Gives up, one after another, all that we have taken from the program.
Grant Allocator::ask(const HostCall& call, uint64_t extraBytes, Allocate allocate) {
  const LastErrorGuard lastError(parts_.backend, call);
  Grant grant = allocate(extraBytes);
  const auto retry = [&](uint64_t bytes) {
    lastError.undoFailure();
    grant = allocate(bytes);
  };
  if (grant.status == kOutOfMemory && emptyQuarantines()) retry(extraBytes);
  if (grant.status == kOutOfMemory && extraBytes != 0) retry(0);
  if (ContextState* context = grant.status == kOutOfMemory ? contexts_.current() : nullptr) {
    if (!parts_.order.mayBeWaiting(context->id()) && context->provisions().giveBackStack())
      retry(0);
  }
  return grant;
}

Status Allocator::allocate(const HostCall& call, const AllocationRequest& request,
                           Allocate allocate) {
  if (!call.canBeAltered()) {
    makeRoomFor(call, request.kind == MemoryKind::Pinned ? 0 : request.sizeBytes);
    const Grant grant = allocate(0);
    const bool isCaptured =
        request.stream != 0 && parts_.backend.describeStream(request.stream).captureId != 0;
    add(call, isCaptured ? MemoryKind::Graph : request.kind,
        {grant.base, grant.base + grant.sizeBytes});
    return grant.status;
  }
  noteStreamOrderedUse(request.stream);
  callNotes().askedBytes = request.sizeBytes;
  const EnteredContext entered(parts_.backend, request.stream);
  // Opening the context first lets us take our own memory before the program takes the rest.
  ContextState* context = contexts_.current();
  if (request.stream != 0 && parts_.backend.describeStream(request.stream).captureId != 0) {
    const Grant grant = allocate(0);
    if (grant.status == kSuccess) {
      add(call, MemoryKind::Graph, {grant.base, grant.base + grant.sizeBytes});
    }
    return grant.status;
  }

  const bool isLimited = mayHaveLimit(request, context);
  const uint64_t extraBytes = isLimited ? 0 : chooseExtraBytes(request, context);
  const Grant grant = ask(call, extraBytes, allocate);
  if (grant.status != kSuccess || grant.base == 0 || grant.sizeBytes == 0) return grant.status;

  Block block = describe(call, request.kind, {grant.base, grant.base + grant.sizeBytes});
  block.extraBytes = grant.extraBytes;
  block.mustNotBeHeld = isLimited;
  if (parts_.options.rows && hasPaddedRows(grant)) {
    block.pitchBytes = static_cast<uint32_t>(grant.pitchBytes);
    block.widthBytes = static_cast<uint32_t>(grant.widthBytes);
  }
  block.hasGap = grant.extraBytes >= abi::kGapBytes;
  context = contexts_.current();
  if (context != nullptr) context->gaps().charge(block);
  const bool wantsShadow = parts_.options.uninit && canHaveShadow(block.kind) && extraBytes != 0;
  block.isShadowed =
      wantsShadow && context != nullptr && grant.extraBytes >= abi::shadowOffset(block.sizeBytes);
  if (block.isShadowed) poison(context->device(), block, block.range(), request.stream);
  if (wantsShadow && grant.extraBytes == 0)
    warn("there is no room for an allocation's shadow, so uninit=1 does not cover it");
  parts_.memory.with([&](AllocationMap& map) { map.insert(std::move(block)); });
  // A kernel that was launched before may use stream-ordered memory only after a wait.
  if (request.stream != 0 && parts_.memory.isObserved()) {
    contexts_.publishToWaitingKernels();
  } else {
    contexts_.publish();
  }
  return kSuccess;
}

Block Allocator::describe(const HostCall& call, MemoryKind kind, abi::AddressRange range) {
  Block block{.base = range.begin,
              .sizeBytes = range.end - range.begin,
              // A mapping outlives any context.
              .context = kind == MemoryKind::Mapping ? 0 : parts_.backend.currentContext(),
              .launchesThen = parts_.launches.count(),
              .api = call.name,
              .allocated = call.canBeAltered() ? parts_.stacks.capture(call) : 0,
              .kind = kind,
              .source = call.canBeAltered() ? Source::Intercepted : Source::Observed};
  if (kind == MemoryKind::Mapping) block.reservation = range;
  if (parts_.memory.isObserved() && kind != MemoryKind::Mapping) return block;
  if (const auto info = parts_.backend.queryPointer(range.begin)) {
    block.bufferId = kind != MemoryKind::Graph ? info->bufferId : 0;
    if (info->kind == MemoryKind::Mapping && kind == info->kind)
      block.reservation = info->reservation;
  }
  return block;
}

void Allocator::add(const HostCall& call, MemoryKind kind, abi::AddressRange range) {
  if (range.begin == 0 || range.begin >= range.end) return;
  Block block = describe(call, kind, range);

  parts_.memory.with([&](AllocationMap& map) {
    if (kind == MemoryKind::Graph) {
      map.join(std::move(block), AllocationMap::Join::Overlapping);  // See GraphMemory.
    } else if (kind == MemoryKind::Mapping || kind == MemoryKind::Registered) {
      map.join(std::move(block), AllocationMap::Join::Touching);
    } else {
      map.insert(std::move(block));
    }
  });
  contexts_.publish();
}

void Allocator::addImported(const HostCall& call, MemoryKind kind, uint64_t address) {
  const std::optional<PointerInfo> info = parts_.backend.queryPointer(address);
  if (!info) return;
  add(call, kind, {info->base, info->base + info->sizeBytes});
  markExported(info->base);
}

void Allocator::addRegistration(const HostCall& call, uint64_t base, uint64_t sizeBytes) {
  // A device that reads pageable memory may rightly go past what was registered.
  const ContextState* context = contexts_.current();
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
  const std::optional<Block> block = parts_.memory.find(base);
  if (!block || block->isReleased) return;
  const StackId stack = parts_.stacks.capture(call);
  if (block->kind == MemoryKind::Graph) {
    parts_.graphMemory.freed(base, stack);
  } else if (block->base == base) {
    retire(*block, stack);
    if (!block->isFreed) refundGap(*block);
  }
}

void Allocator::unmap(abi::AddressRange range) {
  parts_.memory.with([&](AllocationMap& map) { map.carve(range); });
}

void Allocator::markExported(uint64_t address) {
  parts_.memory.with([&](AllocationMap& map) {
    if (const Block* block = map.find(address)) map.edit(block->base)->mustNotBeHeld = true;
  });
}

Status Allocator::free(const HostCall& call, Deallocator family, uint64_t address,
                       StreamHandle stream, Free free) {
  if (address == 0) return free(address);
  if (!call.canBeAltered()) return watchFree(call, address, stream, free);
  noteStreamOrderedUse(stream);
  const std::optional<Block> block = parts_.memory.lookUp(address);
  // With no stream, it is ordered after nothing.
  const StreamInfo info = stream != 0 ? parts_.backend.describeStream(stream)
                                      : StreamInfo{.handle = 0, .isBlocking = false};
  if (info.captureId != 0) return free(address);  // The graph's launches will free it.
  if (!block || block->isFreed || block->base != address || !canFree(family, block->kind) ||
      block->kind == MemoryKind::Graph) {
    return freeUnusual(call, address, block, free);
  }

  // Even cudaFree waits for nothing before it frees a pool's memory.
  const bool waits = stream == 0 && block->kind != MemoryKind::StreamOrdered;
  if (!waits) reportRacingLaunches(parts_.frees, contexts_, call, *block, info);
  const StackId stack = parts_.stacks.capture(call);
  const std::shared_ptr<ContextState> owner = contexts_.find(block->context);
  const bool canHold = owner != nullptr && !owner->isDead() && !block->mustNotBeHeld &&
                       block->source == Source::Intercepted && !parts_.isExiting &&
                       (stream == 0 || (info.id != 0 && block->kind == MemoryKind::StreamOrdered));
  // If the wait fails, so will the free, and the program should get its error from that.
  if (!canHold || (waits && waiter_.synchronizeAsFreeDoes(*owner) != kSuccess) ||
      !hold(*owner, *block, stack, info)) {
    const Status status = freeForGood(*block, stack, free);
    if (status != kSuccess) return status;
  }
  refundGap(*block);
  return kSuccess;
}

Status Allocator::watchFree(const HostCall& call, uint64_t address, StreamHandle stream,
                            Free free) {
  if (stream != 0 && parts_.backend.describeStream(stream).captureId != 0) return free(address);
  remove(call, address);  // First, since another thread may be given the address at once.
  const Status status = free(address);
  if (status != kSuccess) parts_.memory.confirm(address);
  return status;
}

void Allocator::noteStreamOrderedUse(StreamHandle stream) {
  if (stream != 0 && parts_.memory.followWaits()) parts_.order.assumeOrdered();
}

void Allocator::makeRoomFor(const HostCall& call, uint64_t sizeBytes) {
  // Asking what is free takes longer than a small allocation does.
  if (call.canBeAltered() || sizeBytes < kMiB) return;
  const auto context = contexts_.find(parts_.backend.currentContext());
  if (context == nullptr ||
      context->quarantine().heldBytes() + context->streamQuarantine().heldBytes() < 2 * kMiB) {
    return;
  }
  if (context->device().hasLessFreeThan(sizeBytes + kRoomForOthersBytes)) emptyQuarantines();
}

// CUDA has the last word on these.
Status Allocator::freeUnusual(const HostCall& call, uint64_t address,
                              const std::optional<Block>& block, Free free) {
  const Status status = free(block && block->isFreed ? kBadAddress : address);
  if (status == kSuccess && block && !block->isFreed) remove(call, address);
  // A graph's block may be several allocations, and may not have been launched yet.
  const bool isClear = !block || block->isFreed || block->kind != MemoryKind::Graph;
  if (status == kInvalidValue && isClear) reportBadFree(parts_.frees, call, address, block);
  return status;
}

bool Allocator::hold(ContextState& owner, const Block& block, StackId stack,
                     const StreamInfo& stream) {
  Quarantine& quarantine = isPooled(block.kind) ? owner.streamQuarantine() : owner.quarantine();
  Quarantine::Held held{
      .base = block.base,
      .serial = block.serial,
      .costBytes = footprintBytes(block.sizeBytes + block.extraBytes, block.kind)};
  if (!quarantine.couldHold(held.costBytes)) return false;
  if (stream.id != 0) held.freedAt = parts_.order.enqueue(stream, {});
  // Pooled memory may go back only after the point at which the program freed it.
  const auto canGo = [&](const Quarantine::Held& oldest) {
    return oldest.freedAt.stream == held.freedAt.stream || parts_.order.isFinished(oldest.freedAt);
  };

  parts_.memory.with([&](AllocationMap& map) { map.markFreed(block.base, stack); });
  std::vector<Quarantine::Held> released;
  const bool isHeld = quarantine.admit(held, canGo, released);
  for (const Quarantine::Held& oldest : released) release(owner, oldest, stream.handle);
  return isHeld;
}

void Allocator::release(ContextState& owner, const Quarantine::Held& held, StreamHandle stream) {
  const std::optional<Block> block = parts_.memory.find(held.base);
  // If not ours, other code has freed it a second time, and the address may be someone else's.
  if (!block || block->serial != held.serial) return;
  freeForGood(*block, block->freed,
              [&](uint64_t base) { return owner.device().release(base, block->kind, stream); });
}

// Before the memory is freed, since another thread may be given the address at once.
void Allocator::retire(const Block& block, StackId stack) {
  // Nothing but another allocation from the pool can take these addresses.
  if (block.kind == MemoryKind::StreamOrdered && parts_.memory.isObserved() &&
      parts_.options.quarantine_mb != 0) {
    parts_.memory.retireToPool(block, stack);
  } else {
    parts_.memory.retire(block.base, stack);
  }
}

Status Allocator::freeForGood(const Block& block, StackId stack, Free free) {
  retire(block, stack);
  const Status status = free(block.base);
  if (status != kSuccess && status != kShuttingDown && !isSticky(status)) {
    parts_.memory.with([&](AllocationMap& map) { map.insert(block); });
  } else if (status == kSuccess && hasOwnPages(block.sizeBytes + block.extraBytes, block.kind) &&
             parts_.options.quarantine_mb != 0 && !parts_.isExiting) {
    parts_.fences.protect(block, stack);
  }
  return status;
}

void Allocator::refundGap(const Block& block) {
  if (const std::shared_ptr<ContextState> owner = contexts_.find(block.context))
    owner->gaps().refund(block);
}

bool Allocator::emptyQuarantines() {
  bool hasFreed = false;
  const auto all = contexts_.all();
  for (const std::shared_ptr<ContextState>& context : *all) {
    if (context->quarantine().heldBytes() + context->streamQuarantine().heldBytes() == 0) continue;
    // Freeing the other kinds waits for the device, which may be waiting for this thread.
    if (waiter_.willFinish(*context)) {
      waiter_.synchronize(*context);
      releaseAll(*context);
    }
    returnToPools(*context);
    context->device().finishCopies();  // Pools give memory back at a wait for any stream.
    hasFreed = true;
  }
  // There may be a limit on addresses too.
  return parts_.fences.clear() || hasFreed;
}

void Allocator::releaseAll(ContextState& context) {
  const auto anything = [](const Quarantine::Held&) { return true; };
  for (const auto& held : context.quarantine().drain(anything)) release(context, held, 0);
}

void Allocator::returnToPools(ContextState& context) {
  const auto isPast = [&](const Quarantine::Held& held) {
    return parts_.order.isFinished(held.freedAt);
  };
  for (const auto& held : context.streamQuarantine().drain(isPast)) release(context, held, 0);
}

uint64_t Allocator::emptyQuarantineIfIdle(ContextState& context) {
  returnToPools(context);
  if (context.quarantine().heldBytes() != 0 && waiter_.isIdle(context)) releaseAll(context);
  return context.quarantine().heldBytes() + context.streamQuarantine().heldBytes();
}

void Allocator::makeRoomForCode(ContextState& context) {
  if (!context.device().hasLessFreeThan(kRoomForCodeBytes) || !waiter_.isIdle(context)) return;
  context.device().giveUpRoomForCode();
  emptyQuarantineIfIdle(context);
}

uint64_t Allocator::overheadInPool(const void* pool) {
  std::vector<abi::AddressRange> ours;
  parts_.memory.with([&](AllocationMap& map) {
    map.forEach([&](const Block& block) {
      if (block.kind != MemoryKind::StreamOrdered || block.isReleased) return;
      ours.push_back({block.isFreed ? block.base : block.end(), block.extent().end});
    });
  });
  uint64_t totalBytes = 0;
  for (const abi::AddressRange& range : ours) {
    const std::optional<PointerInfo> info = parts_.backend.queryPointer(range.end - 1);
    if (info && info->pool == pool) totalBytes += range.end - range.begin;
  }
  return totalBytes;
}

bool Allocator::makeRoomAfter(Status status) {
  if (status != kOutOfMemory) return false;
  ContextState* context = contexts_.current();
  const bool hasMadeRoom = context != nullptr && context->device().giveUpRoomForCode();
  return emptyQuarantines() || hasMadeRoom;
}

Status Allocator::retryIfOutOfMemory(const HostCall& call, FunctionRef<Status()> attempt) {
  const LastErrorGuard lastError(parts_.backend, call);
  const Status status = attempt();
  if (!call.canBeAltered() || !makeRoomAfter(status)) return status;
  lastError.undoFailure();
  return attempt();
}

}  // namespace cudamem::core
