#include "core/memory/address_space.h"

#include <algorithm>
#include <array>

#include "device/table_lookup.h"
#include "support/align.h"
#include "support/unique_id.h"

namespace cudamem::core {
namespace {

constexpr size_t kRememberedBlocks = 1024;
// Each costs a driver query before every launch that reads the table.
constexpr size_t kLearnedBlocks = 128;
constexpr size_t kRememberedOverReset = size_t{1} << 16;
constexpr uint64_t kPageBytes = 4 * kKiB;

struct CachedRoot {
  uint64_t instance;
  uint64_t generation;
  Root root;
};
constinit thread_local std::array<CachedRoot, 64> cachedRoots{};

CachedRoot& cacheSlot(uint64_t address) {
  return cachedRoots[(address * 0x9e3779b97f4a7c15) >> 58];
}

// A few entries of the map, in the shape in which device code sees them.
struct EntriesAround {
  std::span<const abi::Entry> entries;
  size_t above;

  [[nodiscard]] abi::Entry entry(int offset) const {
    const size_t index = above + offset;
    return index < entries.size() ? entries[index] : abi::Entry{0, 0};
  }
};

Root without(uint64_t address, abi::RootState state) {
  return {.address = address, .bounds = abi::rootBounds(address, state)};
}

bool holds(const Block& block, uint64_t address) { return address - block.base < block.sizeBytes; }

// Adjacent pieces of these kinds make one block, so the driver's id for a piece says nothing.
bool isRun(MemoryKind kind) {
  return kind == MemoryKind::Mapping || kind == MemoryKind::Registered;
}

}  // namespace

AddressSpace::AddressSpace(Backend& backend) : backend_(backend), instance_(uniqueId()) {}

void AddressSpace::setObservation(Observation observation, Observer observer) {
  observation_ = observation;
  observer_ = std::move(observer);
}

void AddressSpace::checkObserver() {
  if (!isObserved() || !observer_.isAttached || observer_.isAttached()) return;
  const std::lock_guard lock(mutex_);
  observation_ = Observation::None;
  map_.eraseIf([](const Block& block) {
    return block.isReleased ? isPooled(block.kind) : block.source == Source::Observed;
  });
}

Root AddressSpace::resolve(uint64_t address, const DeviceProperties& device, Viewer viewer) {
  if (address < abi::kNullPageBytes) return without(address, abi::RootState::NotDevice);
  // A tagged pointer: only the addresses that the kernel makes of it can be judged.
  if (address > abi::kAddressMask) return without(address, abi::RootState::Unresolved);

  const CachedRoot& cached = cacheSlot(address);
  if (viewer == Viewer::Launch && cached.root.address == address && cached.instance == instance_ &&
      cached.generation == map_.generation()) {
    return cached.root;
  }
  if (hasLearned_) confirm(address);
  std::optional<Root> known = resolveKnown(address, viewer);
  if (known && known->is(abi::RootState::Freed) && !confirm(address))
    known = resolveKnown(address, viewer);
  return known ? *known : resolveUnknown(address, device);
}

std::optional<Root> AddressSpace::resolveKnown(uint64_t address, Viewer viewer) {
  const std::lock_guard lock(mutex_);
  entries_.clear();
  map_.flatten({address, address + 1}, {.isForTable = viewer == Viewer::Graph}, entries_);
  const auto above = std::ranges::upper_bound(entries_, address, {}, &abi::Entry::base);
  const abi::Entry owner = device::ownerAmong(
      EntriesAround{entries_, static_cast<size_t>(above - entries_.begin())}, address);

  Root root = without(address, abi::RootState::Unresolved);
  const Block* block = map_.find(owner.base != 0 ? owner.base : address);
  if (block == nullptr) {
    const Block* before = map_.find(address - 1);
    return before != nullptr && before->hasOpenEnd ? std::optional(root) : std::nullopt;
  }
  // An end pointer, unless it is the start of an allocation that we have yet to hear of.
  if (address == block->extent().end && block->source != Source::Intercepted && !isComplete()) {
    return std::nullopt;
  }
  if ((owner.flags() & abi::kFreed) != 0) {
    root = without(address, abi::RootState::Freed);
  } else if (owner.base != 0) {
    const bool isFiller = (owner.flags() & abi::kFiller) != 0;
    root.bounds = isFiller ? abi::Bounds{block->base, block->sizeBytes}
                           : abi::Bounds{owner.base, owner.size()};
    root.isReadOnly = (owner.flags() & abi::kReadOnly) != 0;
    root.hasDetail = !isFiller && ((block->isShadowed && !block->isWhollyWritten) ||
                                   (block->pitchBytes != 0 && !block->hasMarks));
    root.isMapping = block->kind == MemoryKind::Mapping;
    root.isSparse = block->isSparse() && !block->hasMarks;
    root.privateTo = block->privateTo();
    const Block* mark = map_.findMark(address);
    if (mark != nullptr && !mark->isFreed && mark->sizeBytes < root.bounds.size &&
        !(viewer == Viewer::Graph ? block->isCaptured : block->servesGraphs))
      root.atSeam = {mark->base, mark->sizeBytes};
  }
  if (viewer == Viewer::Launch && block->source != Source::Learned && !block->isReleased) {
    cacheSlot(address) = {instance_, map_.generation(), root};
  }
  return root;
}

Root AddressSpace::resolveUnknown(uint64_t address, const DeviceProperties& device) {
  const Root anywhere{.address = address, .bounds = abi::kAnyAddress};
  const std::optional<PointerInfo> info = backend_.queryPointer(address);
  if (info) {
    const bool isOpen = info->kind == MemoryKind::Registered && hasPageableAccess_;
    if (info->sizeBytes == 0 || isOpen) return anywhere;
    insertLearned(*info, address);
    return resolveKnown(address).value_or(
        Root{.address = address, .bounds = {info->base, info->sizeBytes}});
  }

  // The root may be the end of an allocation, or lie a little before one.
  if (const auto below = backend_.queryPointer(address - 1);
      below && below->sizeBytes != 0 &&
      (below->kind != MemoryKind::Registered || !hasPageableAccess_)) {
    if (with([&](AllocationMap& map) { return map.find(address - 1) == nullptr; })) {
      insertLearned(*below, address - 1);
    }
    return {.address = address, .bounds = {below->base, address - below->base}};
  }
  if (learn(alignUp(address + 1, 256)) || learn(alignUp(address + 1, kPageBytes))) {
    return without(address, abi::RootState::Unresolved);
  }

  const HostMemory host = classify(address);
  if (host == HostMemory::Readable) {
    return device.readsPageableMemory ? anywhere : without(address, abi::RootState::NotDevice);
  }
  if (recall(address)) return without(address, abi::RootState::Freed);
  // A pointer with a far bias may lead from nowhere into memory that we have not seen.
  const bool isNowhere =
      host == HostMemory::Unmapped && !device.readsPageableMemory && isComplete();
  return without(address, isNowhere ? abi::RootState::NotDevice : abi::RootState::Unresolved);
}

HostMemory AddressSpace::classify(uint64_t address) {
  // Asking takes a system call, and a lambda's `this` comes back at every launch.
  constinit static thread_local uint64_t readablePage = 0;
  if (address / kPageBytes == readablePage) return HostMemory::Readable;
  const HostMemory host = classifyAddress(address);
  if (host == HostMemory::Readable && isComplete()) readablePage = address / kPageBytes;
  return host;
}

std::optional<Root> AddressSpace::enclosing(abi::AddressRange range) {
  if (range.begin < abi::kNullPageBytes || range.begin > abi::kAddressMask) return std::nullopt;
  if (!lookUp(range.begin)) return std::nullopt;
  const std::optional<Root> root = resolveKnown(range.begin);
  const bool isInside = root && root->isLive() && range.end >= range.begin &&
                        range.end - root->bounds.base <= root->bounds.size;
  return isInside ? root : std::nullopt;
}

std::optional<Block> AddressSpace::find(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const Block* block = map_.find(address);
  return block != nullptr ? std::optional(*block) : std::nullopt;
}

std::optional<Block> AddressSpace::lookUp(uint64_t address) {
  std::optional<Block> block = find(address);
  if (!block) return learn(address) ? find(address) : std::nullopt;
  const bool isCertain = isObserved() && block->source != Source::Learned && !block->isReleased;
  if (isCertain) return block;
  confirm(address);
  return learn(address) ? find(address) : std::nullopt;
}

bool AddressSpace::learn(uint64_t address) {
  if (with([&](AllocationMap& map) { return map.find(address) != nullptr; })) return true;
  const std::optional<PointerInfo> info = backend_.queryPointer(address);
  if (!info || info->sizeBytes == 0) return false;
  if (info->kind == MemoryKind::Registered && hasPageableAccess_) return false;
  insertLearned(*info, address);
  return true;
}

void AddressSpace::insertLearned(const PointerInfo& info, uint64_t address) {
  const ContextId context = info.kind == MemoryKind::Mapping ? 0 : backend_.currentContext();
  const std::lock_guard lock(mutex_);
  // Another thread may have just allocated it, and knows more.
  const Block* known = map_.find(info.base);
  if (map_.find(address) != nullptr || (known != nullptr && known->base == info.base &&
                                        known->extent().end == info.base + info.sizeBytes)) {
    return;
  }
  // The driver knows only the memory that holds an image's variables, and not their bounds.
  const auto [base, end] = map_.betweenVariables({info.base, info.base + info.sizeBytes}, address);
  map_.insert({.base = base,
               .sizeBytes = end - base,
               .bufferId = info.bufferId,
               .reservation = info.reservation,
               .context = context,
               .kind = info.kind,
               .source = Source::Learned});
  hasLearned_ = true;
  learned_.push_back(base);
  if (learned_.size() <= kLearnedBlocks) return;
  const Block* oldest = map_.edit(learned_.front());
  if (oldest != nullptr && oldest->source == Source::Learned && !oldest->hasMarks) {
    map_.erase(learned_.front());
  }
  learned_.pop_front();
}

bool AddressSpace::confirm(uint64_t address) {
  const std::optional<Block> ours = find(address);
  if (!ours) return true;
  if (ours->isFreed ? !ours->isReleased
                    // Even an observer misses the end of some memory, such as a graphics buffer's.
                    : ours->source != Source::Learned && isObserved()) {
    return true;
  }
  const bool hasId = ours->bufferId != 0 && !isRun(ours->kind);
  if (!ours->isFreed && !hasId && !isRun(ours->kind) && !isAllocation(ours->kind)) return true;

  const std::optional<PointerInfo> info =
      backend_.queryPointer(ours->isFreed ? address : ours->base);
  // A backend of ours frees pool memory only when the stream gets there.
  const bool isGone = !info || (backend_.hasNoOtherMemory() && isPooled(info->kind));
  const bool isSame = ours->isFreed ? isGone
                      : hasId       ? info && info->bufferId == ours->bufferId
                                    : info && info->base == ours->base &&
                                          info->base + info->sizeBytes == ours->extent().end;
  if (isSame) return true;
  with([&](AllocationMap& map) {
    // Another thread may have put its own block there meanwhile.
    const Block* block = map.edit(ours->base);
    if (block != nullptr && block->serial == ours->serial) remember(*map.erase(ours->base), 0);
  });
  learn(address);
  return false;
}

void AddressSpace::confirmLearned() {
  if (!hasLearned_) return;
  const std::vector<uint64_t> bases = with([&](AllocationMap& map) {
    std::erase_if(learned_, [&](uint64_t base) { return map.edit(base) == nullptr; });
    return std::vector(learned_.begin(), learned_.end());
  });
  for (const uint64_t base : bases) confirm(base);
}

std::optional<Block> AddressSpace::retire(uint64_t base, StackId freed) {
  std::unique_lock lock(mutex_);
  std::optional<Block> block = map_.erase(base);
  if (block) remember(*block, freed);
  lock.unlock();
  if (block && block->kind == MemoryKind::Device) const std::lock_guard noneIsWriting(gapMutex_);
  return block;
}

void AddressSpace::remember(const Block& block, StackId freed) {
  if (history_.size() == kRememberedBlocks) history_.pop_front();
  Block& past = history_.emplace_back(block);
  if (!past.isFreed) past.freed = freed;
  past.isFreed = true;
}

void AddressSpace::keepAsReleased(Block block, StackId freed) {
  if (!block.isFreed) block.freed = freed;
  block.release();
  const std::lock_guard lock(mutex_);
  map_.insert(std::move(block));
}

void AddressSpace::retireToPool(const Block& block, StackId freed) {
  if (block.isFreed) {
    const std::lock_guard lock(mutex_);
    const Block* held = map_.find(block.base);
    if (held == nullptr || held->serial != block.serial) return;
    remember(block, freed);
    map_.markReleased(block.base);
    return;
  }
  retire(block.base, freed);
  keepAsReleased(block, freed);
}

void AddressSpace::forgetReleasedPoolMemory() {
  const std::lock_guard lock(mutex_);
  map_.eraseIf([](const Block& block) {
    return block.kind == MemoryKind::StreamOrdered && block.isReleased;
  });
}

std::optional<Block> AddressSpace::recall(uint64_t address) {
  const std::lock_guard lock(mutex_);
  for (auto it = history_.rbegin(); it != history_.rend(); ++it) {
    if (holds(*it, address)) return *it;
  }
  return std::nullopt;
}

std::optional<Block> AddressSpace::describe(uint64_t address, uint64_t launch) {
  const std::lock_guard lock(mutex_);
  const auto existed = [&](const Block* block) {
    return block != nullptr && (launch == 0 || block->launchesThen < launch);
  };
  const Block* mark = map_.findMark(address);
  const Block* block = map_.find(address);
  if (existed(mark)) return *mark;
  if (existed(block)) return *block;
  for (auto it = history_.rbegin(); it != history_.rend(); ++it) {
    if (holds(*it, address) && existed(&*it)) return *it;
  }
  return block != nullptr ? std::optional(*block) : std::nullopt;
}

std::vector<Block> AddressSpace::forgetContext(ContextId context) {
  std::vector<Block> gone;
  const std::lock_guard lock(mutex_);
  if (wentWithContext_.size() > kRememberedOverReset) wentWithContext_.clear();
  map_.eraseIf([&](const Block& block) {
    if (block.context != context || block.isReleased || isPooled(block.kind)) return false;
    if (!block.isFreed) wentWithContext_[block.base] = block;
    if (isAllocation(block.kind)) gone.push_back(block);
    return true;
  });
  std::erase_if(history_, [&](const Block& block) { return block.context == context; });
  return gone;
}

bool AddressSpace::freeAfterContext(uint64_t base) {
  const std::lock_guard lock(mutex_);
  return wentWithContext_.erase(base) != 0;
}

std::vector<Block> AddressSpace::neverFreedBeforeContext() {
  std::vector<Block> blocks;
  const std::lock_guard lock(mutex_);
  blocks.reserve(wentWithContext_.size());
  for (const auto& [base, block] : wentWithContext_) blocks.push_back(block);
  return blocks;
}

}  // namespace cudamem::core
