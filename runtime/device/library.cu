// The functions that checked device code calls. Built to bitcode, embedded in the plugin and linked
// into each module.
#include <cstddef>
#include <cstdint>

#pragma clang force_cuda_host_device begin

#include "abi/checks.h"
#include "abi/records.h"
#include "device/hardware.h"
#include "device/record.h"
#include "device/table_lookup.h"
#include "device/verdict.h"

namespace cudamem::device {
namespace {

bool isOnChip(uint64_t address) { return isShared(address) || isLocal(address); }

Verdict judgeAddress(const abi::State& state, const Request& request, abi::Bounds root) {
  if (isOnChip(request.address)) return {};
  const Verdict verdict = judgeByAddress(state.directory, request);
  if (verdict.buffer.base != 0) return verdict;
  return {true, classifyUnknown(state, request.address, root), {0, 0}};
}

// Sets `byAddress` where the root says nothing.
Verdict judgeByRoot(const abi::State& state, const Request& request, abi::Bounds bounds,
                    bool& byAddress) {
  if (bounds.size != 0) return {!fits(request, bounds.base, bounds.size)};
  if (abi::stateOf(bounds) == abi::RootState::Empty) return {true, abi::Fault::OutOfBounds};
  if (abi::stateOf(bounds) == abi::RootState::Freed) return {true, abi::Fault::UseAfterFree};
  const abi::Entry owner = findOwner(state.directory, bounds.base & abi::kAddressMask);
  byAddress = owner.base == 0 || (owner.flags() & abi::kFiller) != 0;
  return byAddress ? Verdict{} : judgeAgainst(request, owner);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#define CUDAMEM_HOT extern "C" __attribute__((used, flatten))
#define CUDAMEM_COLD extern "C" __attribute__((used, flatten, noinline))

CUDAMEM_HOT uint64_t __cudamem_directory() {
  return state() == nullptr ? 0 : state()->fastDirectory;
}

CUDAMEM_COLD abi::Bounds __cudamem_lookup_slow(uint64_t root) {
  const abi::State* current = state();
  if (current == nullptr || isOnChip(root)) return abi::kAnyAddress;
  const abi::Entry owner = findOwner(current->directory, root);
  const bool judgeEachAccess = owner.size() == 0 || (current->flags & abi::kCheckUninit) != 0 ||
                               (owner.flags() & (abi::kFreed | abi::kFiller | abi::kReadOnly)) != 0;
  if (judgeEachAccess) return abi::rootBounds(root, abi::RootState::Unresolved);
  return {owner.base, owner.size()};
}

// The bounds of a pointer whose origin the compiler cannot see.
CUDAMEM_HOT abi::Bounds __cudamem_lookup(uint64_t directory, uint64_t root) {
  if (root == 0) return abi::rootBounds(0, abi::RootState::Unresolved);
  if (directory != 0) {
    const abi::Bounds found = findFast(
        directory, root, []<class T>(uint64_t address, T) { return global<const T>(address); });
    if (__builtin_expect(static_cast<long>(found.size != 0), 1) != 0) return found;
  }
  return __cudamem_lookup_slow(root);
}

// Returns whether to perform an access whose bounds are final, in a kernel. Needs few registers.
CUDAMEM_COLD bool __cudamem_check(uint32_t site, uint32_t traitBits, uint32_t variable,
                                  abi::Context context, uint64_t address, uint64_t base,
                                  uint64_t size) {
  const abi::AccessTraits traits(traitBits);
  const Request request{address, traits.sizeBytes(), traits};
  const bool inside = fits(request, base, size);
  if (request.sizeBytes == 0 || (inside && isAligned(request))) return true;
  record(*state(), {.fault = inside ? abi::Fault::Misaligned : abi::Fault::OutOfBounds,
                    .site = ownHandle(site),
                    .variable = variable == 0 ? 0 : ownHandle(variable),
                    .context = context,
                    .address = address,
                    .sizeBytes = request.sizeBytes,
                    .bounds = {base, size}});
  return false;
}

// Returns whether to perform any access. The inline tests are only filters in front of this.
CUDAMEM_COLD bool __cudamem_judge(uint32_t site, uint32_t traitBits, abi::Handle variable,
                                  abi::Context context, abi::Handle caller, uint64_t address,
                                  uint64_t sizeBytes, uint64_t base, uint64_t size) {
  abi::State* current = state();
  if (current == nullptr || sizeBytes == 0) return true;
  const Request request{address, sizeBytes, abi::AccessTraits(traitBits)};
  const abi::Bounds bounds{base, size};
  Violation violation{.site = ownHandle(site),
                      .caller = caller,
                      .variable = variable,
                      .context = context,
                      .address = address,
                      .sizeBytes = sizeBytes,
                      .bounds = bounds};

  bool byAddress = false;
  Verdict verdict = judgeByRoot(*current, request, bounds, byAddress);
  violation.fault = verdict.fault;
  const bool mayBeExcused =
      verdict.isFaulty && ((current->flags & abi::kAnyOrigin) != 0 ? !isOnChip(base) : false);
  const bool isExcused = mayBeExcused || (verdict.isFaulty && isSuppressed(*current, violation));
  if (byAddress || isExcused) {
    const Verdict reached = judgeAddress(*current, request, bounds);
    const bool isLiveThere = !reached.isFaulty && reached.buffer.base != 0;
    if (byAddress || isLiveThere) verdict = reached;
  }

  const bool isCertain = verdict.isFaulty && verdict.fault != abi::Fault::Suspect;
  if (!isCertain && !isAligned(request)) verdict = {true, abi::Fault::Misaligned, verdict.buffer};
  if (!verdict.isFaulty) return true;

  violation.fault = verdict.fault;
  if (verdict.buffer.size() != 0) violation.bounds = {verdict.buffer.base, verdict.buffer.size()};
  record(*current, violation, isSuppressed(*current, violation));
  return changesNothing(verdict.fault);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace cudamem::device

#pragma clang force_cuda_host_device end
