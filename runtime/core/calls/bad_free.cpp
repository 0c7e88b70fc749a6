#include "core/calls/bad_free.h"

#include <algorithm>
#include <string>

#include "core/stacks/symboliser.h"
#include "support/host_memory.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

constexpr size_t kLaunchesSearched = 256;

const char* remedyFor(MemoryKind kind) {
  switch (kind) {
    case MemoryKind::Pinned:
      return "free it with cudaFreeHost";
    case MemoryKind::Registered:
      return "it is registered host memory: call cudaHostUnregister, then free it as it was "
             "allocated";
    case MemoryKind::Mapping:
      return "release it with cuMemUnmap";
    case MemoryKind::Imported:
      return "release it with cudaIpcCloseMemHandle";
    case MemoryKind::Variable:
      return "it is a variable, and is never freed";
    default:
      return "free it with cudaFree";
  }
}

// Whether we can be sure, given that we know of no ordering.
bool isCertainRace(const BadFreeParts& parts, ContextState& context, const Launch& launch,
                   const StreamInfo& stream) {
  const bool isEitherLegacy =
      stream.handle == kLegacyStream || launch.stream.handle == kLegacyStream;
  const bool areBlocking = stream.isBlocking && launch.stream.isBlocking;
  if (isEitherLegacy && areBlocking) return false;
  // With no code but ours, nothing can have ordered them unseen.
  if (parts.backend.hasNoOtherMemory() && stream.handle != 0) return true;

  // The default streams of other threads and green contexts cannot be asked, and the host may have
  // seen the kernel finish.
  const bool isOthersLegacy = launch.stream.handle == kLegacyStream &&
                              parts.backend.describeStream(kLegacyStream).id != launch.stream.id;
  if (launch.stream.handle == kPerThreadStream || isOthersLegacy ||
      context.device().queryStream(launch.stream.handle) != kNotReady) {
    return false;
  }
  if (parts.memory.isObserved() && !areBlocking) return true;
  // Unseen waits, or unseen work in the legacy stream, would keep the free from being reached.
  return parts.order.isLastInStream(launch.point) &&
         (stream.handle == 0 || context.device().queryStream(stream.handle) == kSuccess) &&
         context.device().queryStream(launch.stream.handle) == kNotReady;
}

Finding describeRace(const BadFreeParts& parts, const HostCall& call, const Block& block,
                     const Launch& launch, size_t rootIndex, bool hasStream) {
  const KernelFacts& kernel = *launch.kernel;
  const uint32_t siteIndex = kernel.roots[rootIndex].firstSite;
  const std::optional<Site> site =
      siteIndex != abi::kNoSite ? parts.sites.site(abi::makeHandle(kernel.info.moduleId, siteIndex))
                                : std::nullopt;
  Finding finding{.kind = Kind::UseAfterFree,
                  .stack = site ? site->frames : parts.stacks.stack(launch.stack),
                  .access = site ? site->access : std::nullopt,
                  .space = abi::Space::Global,
                  .address = launch.roots[rootIndex],
                  .kernel = demangle(kernel.name),
                  .allocation = parts.findings.describe(block),
                  .launch = parts.findings.describe(launch),
                  .message = std::string(call.name) +
                             (hasStream ? " on another stream is not ordered after"
                                        : " of a pool's memory does not wait for") +
                             " this kernel, which uses the buffer"};
  finding.allocation->freed = parts.findings.stackOf(call);
  finding.notes.push_back(
      std::string("free it with cudaFreeAsync on the kernel's stream, or first ") +
      (hasStream ? "make the freeing stream wait for an event recorded after the launch"
                 : "wait for the kernel"));
  return finding;
}

}  // namespace

void reportBadFree(const BadFreeParts& parts, const HostCall& call, uint64_t address,
                   std::optional<Block> block) {
  const bool isOnHost = !block && classifyAddress(address) == HostMemory::Readable;
  if (!block && !isOnHost) block = parts.memory.recall(address);
  // A destructor that frees what cudaDeviceReset already has does no harm.
  if (parts.memory.freeAfterContext(address)) {
    callNotes().isExplained = true;
    return;
  }

  Finding finding{
      .kind = Kind::InvalidFree, .stack = parts.findings.stackOf(call), .address = address};
  const std::string name = finding.operation = nameOfCall(finding.stack, call.name);
  if (block) finding.allocation = parts.findings.describe(*block);
  if (!block) {
    finding.message = name + (isOnHost ? " of ordinary host memory, which CUDA did not allocate"
                                       : " of an address that is in no allocation");
  } else if (block->base != address) {
    finding.message = name + " of a pointer " + counted(address - block->base, "byte") +
                      " into a buffer: pass the pointer that the allocation returned";
  } else if (block->isFreed) {
    finding.kind = Kind::DoubleFree;
    finding.message = name + " of a buffer that is already freed";
  } else {
    finding.message = name + " is the wrong function for this buffer; " + remedyFor(block->kind);
  }
  parts.findings.reportCall(finding);
}

void reportRacingLaunches(const BadFreeParts& parts, const Contexts& contexts, const HostCall& call,
                          const Block& block, const StreamInfo& stream) {
  if (!parts.order.hasUnorderedKernels(stream.id)) return;
  parts.launches.forEachRecent(kLaunchesSearched, [&](const Launch& launch) {
    const auto root = std::ranges::find_if(
        launch.roots, [&](uint64_t address) { return address - block.base < block.sizeBytes; });
    if (root != launch.roots.end() && launch.number > block.launchesThen &&
        !parts.order.mayPrecede(launch.point, stream.id)) {
      const std::shared_ptr<ContextState> context = contexts.find(launch.point.context);
      if (context != nullptr && isCertainRace(parts, *context, launch, stream)) {
        parts.findings.report(describeRace(parts, call, block, launch, root - launch.roots.begin(),
                                           stream.handle != 0));
      }
    }
    return launch.number > block.launchesThen;
  });
}

}  // namespace cudamem::core
