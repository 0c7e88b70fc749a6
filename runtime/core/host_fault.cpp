#include "core/host_fault.h"

#include <backtrace.h>

#include <algorithm>
#include <filesystem>

namespace cudamem::core {
namespace {

// The compiler's list of system folders is not at hand here.
bool isSystemPath(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") ||
         has("/include/c++/") || has("/include/cccl/") || has("-linux/include/") ||
         (path.starts_with("/usr/local/cuda") && has("/include/"));
}

Stack symbolise(const HostFault& fault) {
  const auto ignore = [](void*, const char*, int) {};
  backtrace_state* state = backtrace_create_state(nullptr, 0, ignore, nullptr);
  const auto add = [](void* data, uintptr_t, const char* file, int line, const char* function) {
    // The C library's own lines have paths from where it was built.
    if (file == nullptr || file[0] != '/') return 0;
    const std::string path = std::filesystem::path(file).lexically_normal();
    static_cast<Stack*>(data)->push_back({.file = path,
                                          .function = function != nullptr ? demangle(function) : "",
                                          .line = static_cast<uint32_t>(line),
                                          .isSystem = line == 0 || isSystemPath(path)});
    return 0;
  };
  Stack stack;
  for (const uintptr_t instruction : fault.instructions) {
    if (state != nullptr && instruction != 0)
      backtrace_pcinfo(state, instruction, add, ignore, &stack);
  }
  return stack;
}

}  // namespace

void reportHostFault(Process& process, const HostFault& fault) {
  const std::optional<Block> block = process.memory.find(fault.address);
  if (!block || block->kind == MemoryKind::Registered) return;
  const bool isForHost = block->kind == MemoryKind::Pinned || block->kind == MemoryKind::Managed;
  if (isForHost && !block->isFreed) return;

  Finding finding{.kind = isForHost ? Kind::UseAfterFree : Kind::InvalidAddress,
                  .stack = symbolise(fault),
                  .access = fault.access,
                  .space = abi::Space::Global,
                  .address = fault.address,
                  .operation = "host code",
                  .allocation = process.describe(*block)};
  if (!isForHost) {
    finding.message = "host code cannot reach device memory";
    finding.notes.emplace_back(
        "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged; Thrust needs "
        "thrust::device to work on raw device pointers");
  }
  process.report(finding);
}

}  // namespace cudamem::core
