#include "core/findings/host_fault.h"

#include <algorithm>
#include "core/stacks/symboliser.h"

namespace cudamem::core {
void reportHostFault(AddressSpace& memory, Findings& findings, const HostFault& fault) {
  const std::optional<Block> block = memory.find(fault.address);
  if (!block || block->kind == MemoryKind::Registered) return;
  const bool isForHost = block->kind == MemoryKind::Pinned || block->kind == MemoryKind::Managed;
  if (isForHost && !block->isFreed) return;

  Finding finding{.kind = isForHost ? Kind::UseAfterFree : Kind::InvalidAddress,
                  .stack = symbolise(fault.instructions),
                  .access = fault.access,
                  .space = abi::Space::Global,
                  .address = fault.address,
                  .operation = "host code",
                  .allocation = findings.describe(*block)};
  if (!isForHost) {
    finding.message = "host code cannot reach device memory";
    finding.notes.emplace_back(
        "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged; Thrust needs "
        "thrust::device to work on raw device pointers");
  }
  findings.report(finding);
}

}  // namespace cudamem::core
