// The functions that checked device code calls. Built to bitcode, embedded in the plugin and linked
// into each module.
#include <cstddef>
#include <cstdint>

#pragma clang force_cuda_host_device begin

#include "abi/checks.h"
#include "abi/records.h"
#include "device/clusters.h"
#include "device/hardware.h"
#include "device/heap_calls.h"
#include "device/judgement.h"
#include "device/on_chip.h"
#include "device/record.h"
#include "device/scopes.h"
#include "device/table_lookup.h"
#include "device/tensor_map.h"
#include "device/textures.h"
#include "device/uninit.h"
#include "device/verdict.h"

namespace cudamem::device {
namespace {

TensorMap mapAt(uint64_t place) {
  return *static_cast<const TensorMap*>(__builtin_assume_aligned(at<void>(place), 16));
}

// The copy engine's cache is not the multiprocessor's, which may hold an earlier map.
TensorMap freshMapAt(uint64_t place) {
  TensorMap map{};
#pragma unroll
  for (uint32_t& word : map.words)
    word = loadFresh<uint32_t>(place + sizeof word * (&word - map.words));
  return map;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#define CUDAMEM_HOT extern "C" __attribute__((used, flatten))
#define CUDAMEM_COLD extern "C" __attribute__((used, flatten, noinline))

CUDAMEM_HOT uint64_t __cudamem_directory() {
  return state() == nullptr ? 0 : state()->fastDirectory;
}

struct FoundBounds {
  uint64_t base;
  uint64_t size;
  uint32_t isFound;
};

// The bounds of a root that is well inside an ordinary live allocation, if both are so aligned.
CUDAMEM_HOT FoundBounds __cudamem_find(uint64_t directory, const void* root, uint32_t alignment) {
  const auto address = reinterpret_cast<uint64_t>(root);
  const auto [bounds, isFound] = findQuickly(
      directory, address, []<class T>(uint64_t base, uint32_t offsetBytes, uint32_t index, T) {
        return loadElement<T>(base, offsetBytes, index);
      });
  const bool isAligned = ((address | bounds.base) & (alignment - 1)) == 0;
  return {bounds.base, bounds.size,
          static_cast<uint32_t>(isFound) & static_cast<uint32_t>(isAligned)};
}

CUDAMEM_COLD abi::NamedBounds __cudamem_lookup_slow(uint64_t root, uint64_t scope, uint32_t launch,
                                                    bool mayBeFreed) {
  const abi::State* current = state();
  if (current == nullptr || isOnChip(root)) return findVariable(scope, root);
  // A slot that is out of date leads to no live owner, and then each access asks afresh.
  const auto link = global<const uint64_t>(directorySlot(current->directory, root));
  abi::Entry owner = ownerFor(neighboursFrom(current->directory, link, root), root,
                              {launch, current->oldestLaunch});
  if (owner.base == 0 && !mayBeFreed) owner = Heap::entryAt(Heap(*current).find(root));
  constexpr uint16_t kJudgeEachAccess = abi::kFreed | abi::kForeign | abi::kFiller |
                                        abi::kReadOnly | abi::kShadowed | abi::kHasLayout;
  if (owner.size() == 0 || (owner.flags() & kJudgeEachAccess) != 0) {
    return {abi::rootBounds(root, abi::RootState::Unresolved).base, 0, 0};
  }
  return {owner.base, owner.size(), 0};
}

// The bounds of a pointer whose origin the compiler cannot see. If device code may free it while
// they are in use, a heap block gets none, so that each access asks again.
CUDAMEM_HOT abi::NamedBounds __cudamem_lookup(uint64_t directory, uint64_t root, uint64_t scope,
                                              abi::LaunchTag tag, bool mayBeFreed) {
  if (directory != 0) {
    const FoundBounds found = __cudamem_find(directory, at<const void>(root), 1);
    if (__builtin_expect(found.isFound, 1) != 0) return {found.base, found.size, 0};
  }
  if (root == 0) return {abi::rootBounds(0, abi::RootState::Unresolved).base, 0, 0};
  return __cudamem_lookup_slow(root, scope, abi::launchOf(tag), mayBeFreed);
}

// The bounds of a part of a buffer.
CUDAMEM_HOT abi::NamedBounds __cudamem_narrow(uint64_t base, uint64_t size, abi::Handle variable,
                                              uint64_t start, uint64_t sizeBytes,
                                              abi::Handle part) {
  return narrow({base, size, variable}, {start, sizeBytes, part});
}

// The same bounds, which have ended if they lie within this local variable.
CUDAMEM_HOT abi::NamedBounds __cudamem_expire(uint64_t base, uint64_t size, abi::Handle variable,
                                              uint64_t start, uint64_t sizeBytes) {
  return expire({base, size, variable}, {start, sizeBytes});
}

CUDAMEM_HOT void __cudamem_leave(uint64_t scope) { leaveScope(scope, isLocal); }

// The same in a whole launch.
CUDAMEM_HOT bool __cudamem_watches() { return state() != nullptr && state()->sharedMarks != 0; }

// For all threads of a block.
CUDAMEM_HOT void __cudamem_poison(uint64_t base, uint32_t sizeBytes) {
#pragma unroll 1
  for (uint32_t byte = threadNumber(); byte < sizeBytes; byte += threadsInBlock()) {
    *at<uint8_t>(base + byte) = abi::kPoisonByte;
  }
}

// The base that, with no size, sends each access to this shared variable to __cudamem_judge.
CUDAMEM_HOT uint64_t __cudamem_watch(uint64_t base, uint64_t size) {
  return size == 0 ? base : packBounds({base, size}, abi::RootState::Watched).base;
}

// The bounds of the same variable in another block.
CUDAMEM_HOT abi::NamedBounds __cudamem_map(uint64_t base, uint64_t size, abi::Handle variable,
                                           uint64_t distance) {
  if (size == 0 || size == abi::kAnyAddress.size)
    return {abi::kAnyAddress.base, abi::kAnyAddress.size, 0};
  return {base + distance, size, variable};
}

// For each thread of a kernel that maps addresses, as it starts and as it exits.
CUDAMEM_HOT void __cudamem_stamp(abi::LaunchTag tag, bool hasExited) {
  ExitStamps(state(), tag, ownRank()).set(hasExited);
  if (hasExited) ExitStamps(state(), tag, anyRank()).set(true);
}

// Until that place holds that stamp, no block of the cluster has exited.
CUDAMEM_HOT ExitSign __cudamem_exit_sign(abi::LaunchTag tag) {
  return ExitStamps(state(), tag, anyRank()).sign();
}

CUDAMEM_HOT uint64_t __cudamem_peek(uint64_t place) {
  return place != 0 ? readFresh(global<uint64_t>(place)) : 0;
}

// Returns whether to perform an access that may be to another block's shared memory.
CUDAMEM_COLD bool __cudamem_judge_exit(uint64_t address, uint32_t site, abi::LaunchTag tag,
                                       abi::Handle caller) {
  const uint32_t rank = rankAt(address);
  const Violation violation{.fault = abi::Fault::BlockExited,
                            .site = ownHandle(site),
                            .caller = caller,
                            .tag = tag,
                            .address = address,
                            .bounds = {rank, 0}};
  if (rank == ownRank() || rank >= blocksInCluster() || !ExitStamps(state(), tag, rank).hasAll())
    return true;
  if (!isSuppressed(*state(), violation)) record(*state(), violation);
  return false;
}

// Records faults that a kernel has already skipped, against bounds that are final.
CUDAMEM_COLD void __cudamem_report(uint32_t site, uint32_t traitBits, uint32_t variable,
                                   uint32_t repeats, abi::LaunchTag tag, uint64_t address,
                                   uint64_t sizeBytes, uint64_t base, uint64_t size) {
  const Request request{address, sizeBytes, abi::AccessTraits(traitBits)};
  const bool isMisaligned = fits(request, base, size) && !isAligned(request);
  record(*state(), {.fault = isMisaligned ? abi::Fault::Misaligned : abi::Fault::OutOfBounds,
                    .site = ownHandle(site),
                    .variable = variable == 0 ? 0 : ownHandle(variable),
                    .tag = tag,
                    .address = address,
                    .sizeBytes = sizeBytes,
                    .bounds = {base, size},
                    .repeats = repeats & ~abi::kThreadStopped,
                    .wasStopped = (repeats & abi::kThreadStopped) != 0});
}

// Returns whether to perform an access. The inline tests are only filters in front of this.
CUDAMEM_COLD bool __cudamem_judge(uint32_t site, uint32_t traitBits, abi::Handle variable,
                                  abi::LaunchTag tag, abi::Handle caller, uint64_t address,
                                  uint64_t sizeBytes, uint64_t base, uint64_t size) {
  abi::State* current = state();
  if (current == nullptr || sizeBytes == 0) return true;
  const Request request{address, sizeBytes, abi::AccessTraits(traitBits)};
  // A region's copy asks about the good neighbours of a faulty access too.
  if (fits(request, base, size) && isAligned(request)) return true;
  const bool isWatched = isPacked({base, size}, abi::RootState::Watched);
  const abi::Bounds bounds =
      isWatched ? unpackWatched({base, size}, request) : abi::Bounds{base, size};
  Violation violation{.site = ownHandle(site),
                      .caller = caller,
                      .variable = variable,
                      .tag = tag,
                      .address = address,
                      .sizeBytes = sizeBytes,
                      .bounds = bounds};

  auto [verdict, heapBlock, isKnownSuppressed] = judge(*current, request, violation);
  const bool isCertain = verdict.isFaulty && verdict.fault != abi::Fault::Suspect;
  if (!isCertain && !isAligned(request)) verdict = {true, abi::Fault::Misaligned, verdict.buffer};
  if (!isCertain && request.traits.has(abi::kNeedsSharedOrGlobal) && isLocal(address)) {
    verdict = {true, abi::Fault::LocalAtomic};
  }
  abi::Layout layout{};
  if (!verdict.isFaulty && (verdict.buffer.flags() & abi::kHasLayout) != 0) {
    layout = layoutAt(findNeighbours(current->directory, address), address);
    verdict = judgeAgainstRows(request, layout, verdict.buffer);
  }
  if (!verdict.isFaulty) {
    const bool isUnwritten = isWatched ? trackShared(*current, request, bounds, tag)
                                       : trackInitialisation(request, verdict.buffer, layout);
    if (!isUnwritten) return true;
    verdict.fault = abi::Fault::UninitializedRead;
  }

  violation.fault = verdict.fault;
  if (verdict.buffer.size() != 0) violation.bounds = {verdict.buffer.base, verdict.buffer.size()};
  if ((isCertain && isKnownSuppressed) || isSuppressed(*current, violation)) {
    const bool isInLiveMemory = verdict.fault == abi::Fault::UseAfterScope || layout.sizeBytes != 0;
    if (changesNothing(verdict.fault) || isInLiveMemory) return true;
    if (!isFarFromBuffer(violation)) return false;
    violation.fault = abi::Fault::SuppressedForLong;
  }
  if (size != 0) heapBlock = Heap(*current).find(base);
  if (heapBlock != 0) violation.heapBlock = heapBlock + offsetof(HeapBlock, allocated);
  record(*current, violation);
  return changesNothing(verdict.fault);
}

// Returns whether a tensor copy may go ahead as it is. `base` and `size` are the bounds of the
// map's address if the host has passed them, or zero.
CUDAMEM_COLD bool __cudamem_judge_tile(uint32_t site, uint32_t traitBits, abi::LaunchTag tag,
                                       abi::Handle caller, uint64_t place, bool mayChange,
                                       uint64_t base, uint64_t size, int32_t x, int32_t y,
                                       int32_t z, int32_t u, int32_t v) {
  const abi::State* current = state();
  if (current == nullptr || (current->flags & abi::kKnowsTensorMaps) == 0) return true;
  TensorMap map = mapAt(place);
  TileRow row = lastRowOf(map, {x, y, z, u, v});
  const FoundBounds known =
      base != 0 ? FoundBounds{base, size, 1}
                : __cudamem_find(current->fastDirectory, at<void>(map.address()), 1);
  if (known.isFound != 0 &&
      fits({row.address, row.sizeBytes, abi::AccessTraits(0)}, known.base, known.size))
    return true;
  if (mayChange) {
    map = freshMapAt(place);
    row = lastRowOf(map, {x, y, z, u, v});
  }
  if (base == 0) base = abi::rootBounds(map.address(), abi::RootState::Unresolved).base;
  return __cudamem_judge(site, traitBits, 0, tag, caller, row.address, row.sizeBytes, base, size) ||
         map.extent(0) > abi::kCoordinateOutside;
}

// The size of a tensor map's box, or zero if we cannot tell. A quick answer may be too large.
CUDAMEM_HOT uint64_t __cudamem_tile_bytes(uint64_t place, bool isCareful, bool mayChange) {
  if (isCareful && (state() == nullptr || (state()->flags & abi::kKnowsTensorMaps) == 0)) return 0;
  return (isCareful && mayChange ? freshMapAt(place) : mapAt(place)).boxBytes();
}

CUDAMEM_HOT bool __cudamem_has_bad_textures() {
  return state() != nullptr && state()->badTextureCount != 0;
}

// Returns whether to perform an instruction on a texture or a surface.
CUDAMEM_COLD bool __cudamem_judge_texture(uint32_t site, uint32_t traitBits, abi::LaunchTag tag,
                                          abi::Handle caller, uint64_t key, int32_t index) {
  const auto [address, sizeBytes, bounds] =
      useOfBadTexture(*state(), key, index, launchOf(*state(), tag));
  return __cudamem_judge(site, traitBits, 0, tag, caller, address, sizeBytes, bounds.base,
                         bounds.size);
}

CUDAMEM_COLD void __cudamem_trap(uint32_t site, abi::LaunchTag tag, abi::Handle caller) {
  abi::State* current = state();
  if (current == nullptr) return;
  const Violation violation{
      .fault = abi::Fault::Trap, .site = ownHandle(site), .caller = caller, .tag = tag};
  if (!isSuppressed(*current, violation)) recordOnce(*current, violation);
}

CUDAMEM_COLD bool __cudamem_overflow(abi::Depth depth, uint32_t site, abi::LaunchTag tag,
                                     abi::Handle caller) {
  const Violation violation{.fault = abi::Fault::StackOverflow,
                            .site = ownHandle(site),
                            .caller = caller,
                            .tag = tag,
                            .address = abi::callsOf(depth),
                            .sizeBytes = abi::bytesOf(depth),
                            .bounds = {0, readFresh(state()->stackBytes)}};
  if (isSuppressed(*state(), violation)) return true;
  record(*state(), violation);
  return false;
}

// Returns whether to make a recursive call.
CUDAMEM_HOT bool __cudamem_descend(abi::Depth depth, uint32_t site, abi::LaunchTag tag,
                                   abi::Handle caller) {
  const uint64_t limitBytes = state() == nullptr ? 0 : state()->stackBytes;
  return limitBytes == 0 || abi::bytesOf(depth) <= limitBytes ||
         __cudamem_overflow(depth, site, tag, caller);
}

// `place` is the innermost line of user code.
CUDAMEM_COLD void* __cudamem_malloc(size_t sizeBytes, abi::Handle place) {
  return allocate(state(), sizeBytes, place);
}

CUDAMEM_COLD void __cudamem_free(void* pointer, abi::Handle place, uint32_t site,
                                 abi::LaunchTag tag, abi::Handle caller) {
  if (state() == nullptr || pointer == nullptr) {
    free(pointer);
    return;
  }
  release(*state(), reinterpret_cast<uint64_t>(pointer), place,
          {.site = ownHandle(site), .caller = caller, .tag = tag});
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace cudamem::device

#pragma clang force_cuda_host_device end
