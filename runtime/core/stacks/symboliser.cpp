#include "core/stacks/symboliser.h"

#include <backtrace.h>
#include <link.h>

#include <filesystem>
#include <mutex>
#include <utility>

#include "report/report_wording.h"
#include "report/site_table.h"

namespace cudamem::core {
namespace {

// The compiler's list of system folders is not at hand here.
bool isSystemPath(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") ||
         has("/include/c++/") || has("/include/cccl/") || has("-linux/include/") ||
         (path.starts_with("/usr/local/cuda") && has("/include/"));
}

void ignoreError(void* /*data*/, const char* /*message*/, int /*number*/) {}

// libbacktrace knows only the objects that were loaded when it first looked.
backtrace_state* lineTables() {
  static backtrace_state* state = nullptr;
  static uint64_t loadsThen = 0;
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* count) {
        *static_cast<uint64_t*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  if (std::exchange(loadsThen, loads) != loads) {
    state = backtrace_create_state(nullptr, 0, ignoreError, nullptr);
  }
  return state;
}

}  // namespace

Stack symbolise(std::span<const uintptr_t> instructions) {
  const auto add = [](void* data, uintptr_t, const char* file, int line, const char* function) {
    // The C library's own lines have paths from where it was built.
    if (file == nullptr || file[0] != '/') return 0;
    const std::string path = std::filesystem::path(file).lexically_normal();
    static_cast<Stack*>(data)->push_back(
        {.file = path,
         .function = function != nullptr ? shortName(demangle(function)) : "",
         .line = static_cast<uint32_t>(line),
         .isSystem = line == 0 || isSystemPath(path)});
    return 0;
  };
  const auto name = [](void* frame, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
    static_cast<Frame*>(frame)->function = symbol != nullptr ? shortName(demangle(symbol)) : "?";
  };
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  backtrace_state* state = lineTables();
  Stack stack;
  for (const uintptr_t instruction : instructions) {
    if (state == nullptr || instruction == 0) continue;
    backtrace_pcinfo(state, instruction, add, ignoreError, &stack);
    // Line tables alone do not name a function.
    if (!stack.empty() && stack.back().function.empty()) {
      backtrace_syminfo(state, instruction, name, ignoreError, &stack.back());
    }
  }
  return stack;
}

}  // namespace cudamem::core
