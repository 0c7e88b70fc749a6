#include "core/calls/closed_launch.h"

#include <cstring>

#include "core/memory/guarded_ranges.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

// Zero if it cannot be an address.
uint64_t pointerAt(const void* value, size_t offsetBytes) {
  uint64_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(value) + offsetBytes, sizeof word);
  return word >= abi::kNullPageBytes && word <= abi::kAddressMask ? word : 0;
}

// A field of a structure may be unused, or be padding that holds whatever was there before.
void reportFreedArguments(const ClosedLaunch::Parts& parts, const Kernel& kernel,
                          const Launch& launch, std::span<void* const> params) {
  for (size_t i = 0; i < params.size(); ++i) {
    const uint64_t pointer =
        kernel.params[i].sizeBytes == sizeof pointer ? pointerAt(params[i], 0) : 0;
    if (pointer == 0) continue;
    const std::optional<Block> freed = parts.memory.with([&](const AllocationMap& map) {
      const Block* block = freedBufferAt(map, pointer);
      return block != nullptr ? std::optional(*block) : std::nullopt;
    });
    if (!freed || !parts.memory.confirm(pointer)) continue;
    const LaunchInfo described = parts.findings.describe(launch);
    parts.findings.report(
        {.kind = Kind::UseAfterFree,
         .stack = described.stack,
         .address = pointer,
         .kernel = demangle(kernel.facts->name),
         .allocation = parts.findings.describe(*freed),
         .launch = described,
         .message =
             fmt::format("argument {} of a kernel that has no checks is a freed buffer", i + 1)});
  }
}

}  // namespace

ClosedLaunch::ClosedLaunch(const Parts& parts, const Kernel& kernel, const Launch& launch,
                           std::span<void* const> params)
    : guards_(parts.context.guards()) {
  reportFreedArguments(parts, kernel, launch, params);
  if (!guards_.admits(launch)) return;
  std::vector<uint64_t> pointers;
  for (size_t i = 0; i < params.size(); ++i) {
    for (size_t at = 0; at + sizeof(uint64_t) <= kernel.params[i].sizeBytes;
         at += sizeof(uint64_t)) {
      if (const uint64_t pointer = pointerAt(params[i], at)) pointers.push_back(pointer);
    }
  }
  guard_ = guards_.begin(launch, pointers);
}

ClosedLaunch::~ClosedLaunch() {
  if (guard_) guards_.end(std::move(*guard_));
}

}  // namespace cudamem::core
